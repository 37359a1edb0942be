#include "core/wire/batch_header.h"

#include <gtest/gtest.h>

#include "core/tensor/strings.h"
#include "tests/support/matchers.h"

namespace headrace {
namespace {

Tensor Spec(std::string name, DType dtype, Shape shape, uint64_t size) {
  return {std::move(name), dtype, std::move(shape), nullptr, size};
}

absl::StatusOr<BatchLayout> LayOutAll(const std::vector<Tensor>& tensors) {
  return LayOut(HeaderOf(tensors));
}

TEST(BatchHeader, TensorsAreAlignedAndChargedForTheirDataAlone) {
  const auto layout =
      LayOutAll({Spec("a", DType::kInt8, {3}, 3), Spec("b", DType::kInt64, {0, 5}, 0),
                 Spec("c", DType::kFloat32, {}, 4)});
  ASSERT_OK(layout);
  EXPECT_EQ(layout->extents[2].offset, 256);
  EXPECT_EQ(layout->footprint_bytes, 260);
  EXPECT_EQ(layout->charged_bytes, 7);
}

TEST(BatchHeader, LargeOverheadIsCharged) {
  std::vector<Tensor> tensors;
  for (int i = 0; i < kMaxTensorsPerBatch; ++i) {
    tensors.push_back(Spec(std::to_string(i), DType::kInt8, {}, 1));
  }
  const BatchLayout layout = *LayOutAll(tensors);
  EXPECT_GE(layout.charged_bytes + kFreeOverheadBytes, layout.footprint_bytes);
  tensors.push_back(Spec("extra", DType::kInt8, {}, 1));
  EXPECT_ERROR(LayOutAll(tensors), "the limit is 1024");
}

TEST(BatchHeader, AShapeThatWrapsAroundToTheLengthIsRefused) {
  EXPECT_ERROR(LayOutAll({Spec("x", DType::kInt8, {int64_t{1} << 32, int64_t{1} << 32}, 0)}),
               "overflows");
  EXPECT_ERROR(LayOutAll({Spec("x", DType::kInt8, {0, int64_t{1} << 62, 8}, 0)}), "overflows");
  EXPECT_ERROR(LayOutAll({Spec("x", DType::kInt8, {-1, -1}, 1)}), "negative");
  EXPECT_ERROR(LayOutAll({Spec("x", DType::kInt8, Shape(33, 1), 1)}), "33 dimensions");
}

TEST(BatchHeader, TheEnumAgreesWithTheProto) {
  for (const DTypeInfo& info : AllDTypes()) {
    EXPECT_EQ(InfoOf(info.dtype).name, info.name);
    EXPECT_THAT(v1::DType_Name(static_cast<v1::DType>(info.dtype)),
                testing::StrCaseEq("DTYPE_" + std::string(info.name)));
  }
  EXPECT_EQ(AllDTypes().size(), v1::DType_MAX);
}

TEST(HeaderCache, SharesOnlyWhatIsEqualInEveryField) {
  v1::BatchHeader header;
  header.add_tensors()->set_name("x");
  HeaderCache cache;
  const auto first = cache.Share(header);
  EXPECT_EQ(cache.Share(header), first);
  header.mutable_tensors(0)->add_shape(0);
  EXPECT_EQ(cache.Share(header)->tensors(0).shape_size(), 1);
  EXPECT_EQ(first->tensors(0).shape_size(), 0);

  // Field 15, as a later release might send it.
  const std::string later = header.SerializeAsString() + "\x78\x01";
  ASSERT_TRUE(header.ParseFromString(later));
  EXPECT_EQ(cache.Share(header)->SerializeAsString(), later);
}

TEST(Strings, LengthsMustAccountForTheData) {
  const absl::string_view words[] = {"one", "", "three"};
  Tensor tensor = *MakeStringTensor("s", DType::kString, {3}, words);
  EXPECT_THAT(*StringsOf(tensor), testing::ElementsAreArray(words));
  tensor.values<uint64_t>()[1] = UINT64_MAX;
  EXPECT_ERROR(StringsOf(tensor), "string 1 runs past");
  tensor.values<uint64_t>()[1] = 0;
  tensor.values<uint64_t>()[2] = 4;
  EXPECT_ERROR(StringsOf(tensor), "1 bytes follow");
}

}  // namespace

}  // namespace headrace
