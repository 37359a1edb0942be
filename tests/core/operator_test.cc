#include "core/operator/operator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "absl/hash/hash.h"
#include "core/operator/attribute.h"

namespace headrace::attribute {
namespace {

using ::testing::HasSubstr;

std::string Refusal(const v1::Operator& message) {
  return std::string(Operator::FromProto(message).status().message());
}

TEST(AttributeTest, PrintsAsMindSporeDoes) {
  EXPECT_EQ(AttributeText(Tuple({Bool(true), I8(65), I16(-2), I32(3), I64(INT64_MIN), None()})),
            "(Bool(1), I8(65), I16(-2), I32(3), I64(-9223372036854775808), None)");
  EXPECT_EQ(AttributeText(List({U8(65), U16(2), U32(3), U64(UINT64_MAX)})),
            "[U8(65), U16(2), U32(3), U64(18446744073709551615)]");
  EXPECT_EQ(AttributeText(Tuple({Tuple({}), List({}), Tuple({I64(1)})})), "((), [], (I64(1)))");
  EXPECT_EQ(AttributeText(String("é\"\\\n")), R"("é\"\\\n")");
}

TEST(AttributeTest, FloatsKeepTheirDigitsAndNoMore) {
  EXPECT_EQ(AttributeText(List({F32(0.9F), F32(1e-5F), F32(1), F64(0.0001), F64(0.1 + 0.2)})),
            "[F32(0.9), F32(1e-05), F32(1), F64(0.0001), F64(0.30000000000000004)]");
  EXPECT_EQ(AttributeText(List({F64(-NAN), F32(-INFINITY)})), "[F64(nan), F32(-inf)]");
}

TEST(AttributeTest, EqualityIsExactAndAgreesWithTheHash) {
  const std::vector<std::vector<v1::AttributeValue>> classes = {
      {None()},
      {I32(1)},
      {I64(1)},
      {Bool(true)},
      {String("None")},
      {F32(0)},
      {F64(0), F64(-0.0)},
      {F64(1e-300)},
      {F64(INFINITY)},
      {F64(-INFINITY)},
      {F64(NAN), F64(-NAN)},
      {Tuple({}), List({})},
      {Tuple({I64(1)}), List({I64(1)})},
      {Tuple({I64(1), I64(1)})},
      {Tuple({List({I64(1)})}), List({Tuple({I64(1)})})}};
  for (const auto& left : classes) {
    for (const auto& right : classes) {
      EXPECT_EQ(AttributesEqual(left.front(), right.back()), &left == &right)
          << AttributeText(left.front()) << " and " << AttributeText(right.back());
    }
    EXPECT_EQ(HashAttribute(left.front()), HashAttribute(left.back()));
  }
}

TEST(OperatorTest, AttributesAreSortedAndOverwritten) {
  Operator op("Conv2d");
  EXPECT_EQ(op.ToString(), "Conv2d");
  op.SetAttribute("stride", I64(1)).SetAttribute("bias", None()).SetAttribute("stride", I64(2));
  EXPECT_EQ(op.ToString(), "Conv2d[bias=None, stride=I64(2)]");
  EXPECT_EQ(op.FindAttribute("stride")->int64_value(), 2);
  EXPECT_TRUE(op.EraseAttribute("stride"));
  EXPECT_FALSE(op.EraseAttribute("stride"));
  EXPECT_EQ(op.FindAttribute("stride"), nullptr);
}

TEST(OperatorTest, OnlyNameAndAttributesMakeItEqual) {
  Operator a("Add");
  Operator b("Add", v1::OPERATOR_KIND_USER_CUSTOM);
  b.set_instance_name("layer1");
  a.SetAttribute("axes", Tuple({I64(0)}));
  EXPECT_NE(a, b);
  b.SetAttribute("axes", List({I64(0)}));
  EXPECT_EQ(a, b);
  EXPECT_EQ(absl::HashOf(a), absl::HashOf(b));
  EXPECT_NE(Operator("Add"), Operator("Mul"));
}

TEST(OperatorTest, KindDecidesEvaluatorAndCustom) {
  for (int kind = 0; kind <= 4; ++kind) {
    const Operator op("Op", static_cast<v1::OperatorKind>(kind));
    EXPECT_EQ(op.HasPythonEvaluator(), kind == 2 || kind == 3);
    EXPECT_EQ(op.IsCustom(), kind == 3);
  }
}

TEST(OperatorTest, CopiesAndMessagesKeepEveryFlag) {
  Operator op("Shape", v1::OPERATOR_KIND_PY_CHECK);
  EXPECT_TRUE(op.is_base());
  op.set_is_base(false);
  op.set_has_signature(true);
  op.set_is_const(true);
  op.set_instance_name("head");
  op.SetAttribute("axis", I8(-1));
  const Operator copy = Operator::FromProto(op.ToProto()).value();
  EXPECT_EQ(copy, op);
  EXPECT_TRUE(!copy.is_base() && copy.has_signature() && copy.is_const());
  EXPECT_EQ(copy.instance_name(), "head");
  EXPECT_EQ(copy.kind(), v1::OPERATOR_KIND_PY_CHECK);
}

TEST(OperatorTest, RefusesMessagesPastTheLimits) {
  const auto with = [](const v1::AttributeValue& value) {
    return Operator("Op").SetAttribute("a", value).ToProto();
  };
  EXPECT_THAT(Refusal(Operator("").ToProto()), HasSubstr("1 to 256"));
  EXPECT_THAT(Refusal(Operator(std::string(257, 'x')).ToProto()), HasSubstr("1 to 256"));
  EXPECT_THAT(Refusal(Operator("Op", static_cast<v1::OperatorKind>(9)).ToProto()),
              HasSubstr("kind 9"));
  EXPECT_THAT(Refusal(with(String(std::string(kMaxOperatorBytes, 'x')))), HasSubstr("16384"));

  v1::AttributeValue value;
  value.set_uint8_value(256);
  EXPECT_THAT(Refusal(with(List({value}))), HasSubstr("U8(256)"));

  value = None();
  for (int i = 0; i < kMaxAttributeDepth; ++i) value = Tuple({value});
  EXPECT_EQ(Refusal(with(value)), "");
  EXPECT_THAT(Refusal(with(Tuple({value}))), HasSubstr("16 deep"));

  v1::Operator twice = with(None());
  twice.add_attributes()->set_name("a");
  EXPECT_THAT(Refusal(twice), HasSubstr("twice"));
}

}  // namespace

}  // namespace headrace::attribute
