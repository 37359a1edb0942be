#include "client/dumps/compare.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <fstream>
#include <map>
#include <random>
#include <utility>

#include "core/dump/layout.h"
#include "core/statistics/statistics.h"
#include "core/tensor/npy.h"
#include "core/tensor/strings.h"
#include "tests/support/matchers.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;

template <typename T>
Tensor Vector(DType dtype, const std::vector<T>& values) {
  return Tensor::Borrow("", dtype, {std::ssize(values)}, values);
}

template <typename T>
v1::ValueComparison Compare(DType dtype, const std::vector<T>& a, const std::vector<T>& b,
                            Tolerance tolerance = {}) {
  return CompareTensors(Vector(dtype, a), Vector(dtype, b), tolerance).value();
}

v1::DumpRecord RecordOf(const Floats& values) {
  v1::DumpRecord record;
  record.mutable_spec()->set_dtype(static_cast<v1::DType>(DType::kFloat32));
  record.mutable_spec()->add_shape(std::ssize(values));
  *record.mutable_statistics() = ComputeStatistics(Vector(DType::kFloat32, values));
  return record;
}

TEST(CompareValuesTest, LocatesTheLargestError) {
  const Floats a(3000, 1);
  Floats b = a;
  b[5] = 2;
  b[2107] = -3;
  const auto matrix = [](const Floats& values) {
    return Tensor::Borrow("", DType::kFloat32, {30, 100}, values);
  };
  const v1::ValueComparison result = CompareTensors(matrix(a), matrix(b), {}).value();
  EXPECT_EQ(result.differing_elements(), 2);
  EXPECT_EQ(result.max_error(), 4);
  EXPECT_THAT(result.index(), ElementsAre(21, 7));
  EXPECT_DOUBLE_EQ(result.cosine_similarity(), 2997 / std::sqrt(3000.0 * 3011));
}

TEST(CompareValuesTest, NonFiniteValuesAgreeOnlyWithThemselves) {
  EXPECT_FALSE(
      Compare<float>(DType::kFloat32, {NAN, INFINITY, 0.0F}, {-NAN, INFINITY, -0.0F}).differs());
  const auto result =
      Compare<float>(DType::kFloat32, {1, 1, NAN, -INFINITY}, {1, INFINITY, 1, INFINITY}, {1, 1});
  EXPECT_EQ(result.differing_elements(), 3);
  EXPECT_EQ(result.max_error(), INFINITY);
}

TEST(CompareValuesTest, SeesWhatFloat64AndMagnitudesWouldHide) {
  EXPECT_EQ(Compare<int64_t>(DType::kInt64, {INT64_MAX}, {INT64_MAX - 1}).max_error(), 1);
  EXPECT_TRUE(Compare<int32_t>(DType::kInt32, {1000001}, {1000000}).differs());
  EXPECT_EQ(
      Compare<std::complex<float>>(DType::kComplex64, {{0, 1}}, {{1, 0}}).differing_elements(), 1);
  EXPECT_DOUBLE_EQ(
      Compare<double>(DType::kFloat64, {1e300, 1e300}, {-1e300, -1e300}).cosine_similarity(), -1);
  const auto text = [](std::vector<absl::string_view> words) {
    return MakeStringTensor("", DType::kString, {2}, words).value();
  };
  EXPECT_THAT(CompareTensors(text({"a", "b"}), text({"a", "c"}), {}).value().index(),
              ElementsAre(1));
}

TEST(CompareValuesTest, StatisticsPassWhateverTheElementsPass) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (int round = 0; round < 200; ++round) {
    Floats a, b;
    for (int i = 0; i <= round; ++i) {
      b.push_back(normal(random));
      a.push_back(b.back() + 0.009F * (std::abs(b.back()) + 1));
    }
    ASSERT_FALSE(Compare(DType::kFloat32, a, b, {0.01, 0.01}).differs());
    ASSERT_FALSE(CompareStatistics(RecordOf(a), RecordOf(b), {0.01, 0.01}).differs());
    ASSERT_TRUE(CompareStatistics(RecordOf(a), RecordOf(b), {0.001, 0.001}).differs());
  }
  EXPECT_EQ(CompareStatistics(RecordOf({1, NAN}), RecordOf({1, 9}), {}).statistic(), "nan_count");
}

// A run's folder, as a daemon would write it. The fields place the next records.
struct Dumped {
  void Add(const std::string& op, const Floats& values,
           v1::TensorRole role = v1::TENSOR_ROLE_OUTPUT) {
    v1::DumpRecord record = RecordOf(values);
    v1::TensorPlace& place = *record.mutable_place();
    place.set_step(step);
    place.set_model(model);
    place.set_op(op);
    place.set_role(role);
    record.set_timestamp_micros(++clock);
    record.set_attempt_micros(attempt);
    record.set_call(calls[absl::StrCat(attempt, "/", rank, DescribePlaceInRun(place))]++);
    if (std::exchange(drop_next, false)) return;
    last_folder = root / StepFolder(run, rank, place);
    fs::create_directories(last_folder);
    if (keep_tensors && !values.empty()) {
      record.set_file(TensorFileName(record));
      std::ofstream file(last_folder / record.file());
      file << EncodeNpy(Vector(DType::kFloat32, values))->header;
      file.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * 4);
    }
    v1::DumpIndex& index = indexes[last_folder];
    index.set_format_version(kDumpFormatVersion);
    *index.add_records() = record;
    SaveIndex();
  }
  void SaveIndex() {
    std::ofstream(last_folder / kIndexFile) << indexes[last_folder].SerializeAsString();
  }

  fs::path root = ScratchPath();
  std::string run = "run";
  std::string model = "net";
  uint32_t rank = 0;
  uint64_t step = 0;
  bool keep_tensors = true;
  bool drop_next = false;
  uint64_t attempt = 5;
  uint64_t clock = 0;
  std::map<std::string, uint32_t> calls;
  fs::path last_folder;
  std::map<fs::path, v1::DumpIndex> indexes;
};

class CompareDumpsTest : public testing::Test {
 protected:
  static absl::StatusOr<v1::Comparison> Folders(const fs::path& a, const fs::path& b) {
    return CompareDumps(
        a, b, {}, [] { return absl::UnavailableError("no daemon"); },
        [](const std::string&) { return absl::OkStatus(); });
  }
  absl::StatusOr<v1::Comparison> Both() const { return Folders(a_.root, b_.root); }

  Dumped a_;
  Dumped b_;
};

TEST_F(CompareDumpsTest, WalksInExecutionOrderAcrossStepsModelsAndCalls) {
  for (Dumped* side : {&a_, &b_}) {
    const float fault = side == &a_ ? 0 : 1;
    side->step = 10;
    side->Add("early", {fault});
    side->step = 9;
    side->model = "z";
    side->Add("empty", {});
    side->Add("relu", {1});
    side->Add("relu", {2}, v1::TENSOR_ROLE_INPUT);
    side->Add("relu", {3}, v1::TENSOR_ROLE_INPUT);
    side->Add("relu", {3 + fault});
    side->model = "a";
    side->Add("head", {fault}, v1::TENSOR_ROLE_INPUT);
    side->Add("head", {fault});
  }
  const v1::Comparison result = Both().value();
  EXPECT_EQ(result.compared_count(), 8);
  EXPECT_EQ(result.differing_count(), 4);
  EXPECT_EQ(DescribePlaceInRun(result.first_difference().place()), "output 0 of relu in z, step 9");
  EXPECT_EQ(result.first_difference().occurrence(), 1);
  EXPECT_EQ(result.first_difference().inputs(), v1::Difference::INPUTS_AGREE);
  EXPECT_EQ(result.next_differences(1).inputs(), v1::Difference::INPUTS_DIFFER);
  EXPECT_EQ(result.next_differences(2).inputs(), v1::Difference::INPUTS_NOT_DUMPED);
}

TEST_F(CompareDumpsTest, BlamesTheRankThatPartsFirst) {
  for (Dumped* side : {&a_, &b_}) {
    for (side->rank = 0; side->rank < 2; ++side->rank) {
      side->Add("forward", {side == &b_ && side->rank == 1 ? 1.0F : 0});
      for (int i = 0; i < 20; ++i) side->Add("reduced", {side == &b_ ? 1.0F : 0});
    }
  }
  b_.Add("lone", {1});
  const v1::Comparison result = Both().value();
  EXPECT_EQ(result.first_difference().place().op(), "forward");
  EXPECT_EQ(result.first_difference().rank_b(), 1);
  EXPECT_EQ(result.next_differences_size(), 10);
  EXPECT_THAT(result.warnings(), ElementsAre("ranks that only B has: 2"));
  EXPECT_TRUE(result.incomplete());
  EXPECT_FALSE(Folders(a_.root / "run/rank_0", a_.root / "run/rank_1").value().differs());
}

TEST_F(CompareDumpsTest, LinesUpRenamedModelsAndFallsBackOnStatistics) {
  b_.model = "ported";
  b_.keep_tensors = false;
  a_.Add("fc", {1, 2});
  b_.Add("extra", {0});
  b_.Add("fc", {1, 5});
  const v1::Comparison result = Both().value();
  EXPECT_EQ(result.statistics_only_count(), 1);
  EXPECT_TRUE(result.differs());
  EXPECT_EQ(result.b().first_unmatched().op(), "extra");
  EXPECT_THAT(result.warnings(), ElementsAre(HasSubstr("ported")));
}

TEST_F(CompareDumpsTest, ADroppedCallLeavesTheRestPairedAndTheComparisonIncomplete) {
  for (const float value : {0.0F, 1.0F, 2.0F}) {
    b_.drop_next = value == 1;
    a_.Add("relu", {value});
    b_.Add("relu", {value});
  }
  const v1::Comparison result = Both().value();
  EXPECT_EQ(result.compared_count(), 2);
  EXPECT_FALSE(result.differs());
  EXPECT_THAT(std::string(CheckAgreement(result).message()), HasSubstr("incomplete"));
}

TEST_F(CompareDumpsTest, UsesTheAttemptThatWroteLast) {
  a_.Add("fc", {1});
  b_.Add("fc", {2});
  b_.Add("stale", {2});
  b_.attempt = 4;
  b_.Add("fc", {1});
  const v1::Comparison result = Both().value();
  EXPECT_TRUE(CheckAgreement(result).ok());
  EXPECT_THAT(result.warnings(), ElementsAre(HasSubstr("B ran more than once")));
}

TEST_F(CompareDumpsTest, InputsDoNotAgreeWhileOneIsMissing) {
  for (Dumped* side : {&a_, &b_}) side->Add("fc", {1}, v1::TENSOR_ROLE_INPUT);
  b_.Add("fc", {1}, v1::TENSOR_ROLE_INPUT);
  v1::DumpRecord& second = *b_.indexes[b_.last_folder].mutable_records(1);
  second.set_call(0);
  second.mutable_place()->set_slot(1);
  a_.Add("fc", {1});
  b_.Add("fc", {2});
  EXPECT_EQ(Both().value().first_difference().inputs(), v1::Difference::INPUTS_NOT_DUMPED);
}

TEST_F(CompareDumpsTest, AnotherShapeIsADifference) {
  a_.Add("fc", {1, 1});
  b_.Add("fc", {1});
  EXPECT_EQ(Both().value().first_difference().values().basis(), v1::ValueComparison::BASIS_SPECS);
}

TEST_F(CompareDumpsTest, NothingInCommonIsAnError) {
  a_.Add("fc", {1});
  b_.step = 4;
  b_.Add("fc", {1});
  EXPECT_ERROR(Both(), "no tensor in common: steps that only A has");
  b_.step = 0;
  b_.Add("other", {1});
  EXPECT_ERROR(Both(), "only B has output 0 of other");
}

TEST_F(CompareDumpsTest, FindsOneRunOrSaysWhyNot) {
  a_.Add("fc", {1});
  EXPECT_ERROR(Both(), "No such file");
  fs::create_directories(b_.root);
  EXPECT_ERROR(Both(), "holds no dumps");
  fs::copy(a_.last_folder, b_.root);
  EXPECT_EQ(Both().value().compared_count(), 1);
  a_.run = "again";
  a_.Add("fc", {1});
  EXPECT_ERROR(Both(), "holds 2 runs");
  EXPECT_ERROR(Folders("job:x", b_.root), "is not a rank");
}

TEST_F(CompareDumpsTest, RefusesDamagedDumps) {
  a_.Add("fc", {1});
  b_.Add("fc", {1});
  v1::DumpIndex& index = b_.indexes[b_.last_folder];
  fs::resize_file(b_.last_folder / index.records(0).file(), 20);
  EXPECT_ERROR(Both(), index.records(0).file());
  index.mutable_records(0)->set_file("../x.npy");
  b_.SaveIndex();
  EXPECT_ERROR(Both(), "not a plain file name");
  index.set_format_version(2);
  b_.SaveIndex();
  EXPECT_ERROR(Both(), "format version 2");
}

}  // namespace

}  // namespace headrace
