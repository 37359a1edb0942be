#include "core/operator/attribute.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"

namespace headrace {
namespace {

using Value = v1::AttributeValue;

// Null unless the value is a tuple or a list.
const Value::Sequence* SequenceOf(const Value& value) {
  if (value.has_tuple_value()) return &value.tuple_value();
  return value.has_list_value() ? &value.list_value() : nullptr;
}

template <typename Float>
std::string FloatText(Float value) {
  if (std::isnan(value)) return "nan";
  char text[32];
  return {text, std::to_chars(text, std::end(text), value, std::chars_format::general).ptr};
}

std::string ElementsText(const Value::Sequence& sequence) {
  return absl::StrJoin(sequence.elements(), ", ", [](std::string* out, const Value& element) {
    out->append(AttributeText(element));
  });
}

// The same for two scalars exactly when they are equal. Text has one form for each
// value but zero, which has two signs.
std::string ScalarKey(const Value& value) {
  if (value.has_float32_value() && value.float32_value() == 0) return "F32(0)";
  if (value.has_float64_value() && value.float64_value() == 0) return "F64(0)";
  return AttributeText(value);
}

absl::Status Check(const Value& value, int depth) {
  // A field that is not set reads as 0.
  if (!std::in_range<int8_t>(value.int8_value()) || !std::in_range<int16_t>(value.int16_value()) ||
      !std::in_range<uint8_t>(value.uint8_value()) ||
      !std::in_range<uint16_t>(value.uint16_value())) {
    return InvalidArgument(AttributeText(value), " is out of its type's range; use a wider type");
  }
  const Value::Sequence* sequence = SequenceOf(value);
  if (sequence == nullptr) return absl::OkStatus();
  if (depth == kMaxAttributeDepth) {
    return InvalidArgument("tuples and lists nest at most ", kMaxAttributeDepth, " deep");
  }
  for (const Value& element : sequence->elements()) {
    HEADRACE_RETURN_IF_ERROR(Check(element, depth + 1));
  }
  return absl::OkStatus();
}

template <typename Scalar>
Value Make(void (Value::*set)(Scalar), std::type_identity_t<Scalar> scalar) {
  Value value;
  (value.*set)(scalar);
  return value;
}

}  // namespace

std::string AttributeText(const Value& value) {
  switch (value.value_case()) {
    case Value::kBoolValue:
      return value.bool_value() ? "Bool(1)" : "Bool(0)";
    case Value::kInt8Value:
      return absl::StrCat("I8(", value.int8_value(), ")");
    case Value::kInt16Value:
      return absl::StrCat("I16(", value.int16_value(), ")");
    case Value::kInt32Value:
      return absl::StrCat("I32(", value.int32_value(), ")");
    case Value::kInt64Value:
      return absl::StrCat("I64(", value.int64_value(), ")");
    case Value::kUint8Value:
      return absl::StrCat("U8(", value.uint8_value(), ")");
    case Value::kUint16Value:
      return absl::StrCat("U16(", value.uint16_value(), ")");
    case Value::kUint32Value:
      return absl::StrCat("U32(", value.uint32_value(), ")");
    case Value::kUint64Value:
      return absl::StrCat("U64(", value.uint64_value(), ")");
    case Value::kFloat32Value:
      return absl::StrCat("F32(", FloatText(value.float32_value()), ")");
    case Value::kFloat64Value:
      return absl::StrCat("F64(", FloatText(value.float64_value()), ")");
    case Value::kStringValue:
      return absl::StrCat("\"", absl::Utf8SafeCEscape(value.string_value()), "\"");
    case Value::kTupleValue:
      return absl::StrCat("(", ElementsText(value.tuple_value()), ")");
    case Value::kListValue:
      return absl::StrCat("[", ElementsText(value.list_value()), "]");
    case Value::VALUE_NOT_SET:
      break;
  }
  return "None";
}

bool AttributesEqual(const Value& a, const Value& b) {
  const Value::Sequence* left = SequenceOf(a);
  const Value::Sequence* right = SequenceOf(b);
  if (left != nullptr && right != nullptr) {
    return std::equal(left->elements().begin(), left->elements().end(), right->elements().begin(),
                      right->elements().end(), AttributesEqual);
  }
  return a.value_case() == b.value_case() && ScalarKey(a) == ScalarKey(b);
}

size_t HashAttribute(const Value& value) {
  const Value::Sequence* sequence = SequenceOf(value);
  if (sequence == nullptr) return absl::HashOf(ScalarKey(value));
  size_t hash = absl::HashOf(sequence->elements_size());
  for (const Value& element : sequence->elements())
    hash = absl::HashOf(hash, HashAttribute(element));
  return hash;
}

absl::Status CheckAttribute(const Value& value) { return Check(value, 0); }

namespace attribute {

Value None() { return {}; }
Value Bool(bool value) { return Make(&Value::set_bool_value, value); }
Value I8(int8_t value) { return Make(&Value::set_int8_value, value); }
Value I16(int16_t value) { return Make(&Value::set_int16_value, value); }
Value I32(int32_t value) { return Make(&Value::set_int32_value, value); }
Value I64(int64_t value) { return Make(&Value::set_int64_value, value); }
Value U8(uint8_t value) { return Make(&Value::set_uint8_value, value); }
Value U16(uint16_t value) { return Make(&Value::set_uint16_value, value); }
Value U32(uint32_t value) { return Make(&Value::set_uint32_value, value); }
Value U64(uint64_t value) { return Make(&Value::set_uint64_value, value); }
Value F32(float value) { return Make(&Value::set_float32_value, value); }
Value F64(double value) { return Make(&Value::set_float64_value, value); }

Value String(absl::string_view value) {
  Value string;
  string.set_string_value(std::string(value));
  return string;
}

Value Tuple(const std::vector<Value>& elements) {
  Value tuple;
  tuple.mutable_tuple_value()->mutable_elements()->Add(elements.begin(), elements.end());
  return tuple;
}

Value List(const std::vector<Value>& elements) {
  Value list;
  list.mutable_list_value()->mutable_elements()->Add(elements.begin(), elements.end());
  return list;
}

}  // namespace attribute

}  // namespace headrace
