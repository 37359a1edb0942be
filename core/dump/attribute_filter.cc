#include "core/dump/attribute_filter.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {
namespace {

using Value = v1::AttributeValue;

constexpr int kMaxDepth = 16;
constexpr double kPrintedPrecision = 5e-6;

constexpr std::pair<absl::string_view, Value::ValueCase> kPrintedTypes[] = {
    {"Bool(", Value::kBoolValue},   {"I8(", Value::kInt8Value},     {"I16(", Value::kInt16Value},
    {"I32(", Value::kInt32Value},   {"I64(", Value::kInt64Value},   {"U8(", Value::kUint8Value},
    {"U16(", Value::kUint16Value},  {"U32(", Value::kUint32Value},  {"U64(", Value::kUint64Value},
    {"F32(", Value::kFloat32Value}, {"F64(", Value::kFloat64Value},
};

bool ConsumeMark(absl::string_view& rest, absl::string_view mark) {
  rest = absl::StripLeadingAsciiWhitespace(rest);
  return absl::ConsumePrefix(&rest, mark);
}

bool SameFloat(std::optional<double> wanted, double value) {
  if (!wanted) return false;
  if (std::isnan(value)) return std::isnan(*wanted);
  if (std::isinf(value)) return *wanted == value;
  return std::abs(*wanted - value) <= kPrintedPrecision * std::abs(value);
}

// Digits are compared exactly, as a double does not hold every 64-bit integer.
template <typename Integer>
bool SameInteger(const std::string& text, std::optional<double> number, Integer value) {
  Integer wanted = 0;
  return absl::SimpleAtoi(text, &wanted) ? wanted == value : number == static_cast<double>(value);
}

}  // namespace

absl::StatusOr<AttributeFilter> AttributeFilter::Parse(absl::string_view text) {
  const size_t equals = text.find('=');
  AttributeFilter filter;
  filter.name_ = std::string(absl::StripAsciiWhitespace(text.substr(0, equals)));
  if (equals != absl::string_view::npos && !filter.name_.empty()) {
    absl::string_view rest = text.substr(equals + 1);
    std::optional<Pattern> wanted = Pattern::Consume(rest, 0);
    if (wanted && absl::StripAsciiWhitespace(rest).empty()) {
      filter.wanted_ = *std::move(wanted);
      return filter;
    }
  }
  return InvalidArgument("the attribute ", Quote(text),
                         " is not NAME=VALUE; write it as kernel_size=(3,3), bias=true or "
                         "mode=\"a, b\"");
}

std::optional<AttributeFilter::Pattern> AttributeFilter::Pattern::Consume(absl::string_view& rest,
                                                                          int depth) {
  rest = absl::StripLeadingAsciiWhitespace(rest);
  if (rest.empty() || depth > kMaxDepth) return std::nullopt;
  if (rest[0] == '(' || rest[0] == '[') return ConsumeSequence(rest, depth);
  if (rest[0] != '"' && rest[0] != '\'') return ConsumeWord(rest);
  const size_t end = rest.find(rest[0], 1);
  if (end == absl::string_view::npos) return std::nullopt;
  Pattern pattern = {.kind = Kind::kQuoted, .text = std::string(rest.substr(1, end - 1))};
  rest.remove_prefix(end + 1);
  return pattern;
}

std::optional<AttributeFilter::Pattern> AttributeFilter::Pattern::ConsumeSequence(
    absl::string_view& rest, int depth) {
  const absl::string_view closer = rest[0] == '(' ? ")" : "]";
  rest.remove_prefix(1);
  Pattern pattern = {.kind = Kind::kSequence};
  bool separated = true;
  while (!ConsumeMark(rest, closer)) {
    if (!separated) return std::nullopt;
    std::optional<Pattern> element = Consume(rest, depth + 1);
    if (!element) return std::nullopt;
    pattern.elements.push_back(*std::move(element));
    separated = ConsumeMark(rest, ",");
  }
  return pattern;
}

std::optional<AttributeFilter::Pattern> AttributeFilter::Pattern::ConsumeWord(
    absl::string_view& rest) {
  Pattern pattern;
  for (const auto& [prefix, type] : kPrintedTypes) {
    if (absl::StartsWithIgnoreCase(rest, prefix)) {
      pattern.type = type;
      rest.remove_prefix(prefix.size());
      break;
    }
  }
  const absl::string_view word = rest.substr(0, rest.find_first_of(",()[]"));
  rest.remove_prefix(word.size());
  pattern.text = std::string(absl::StripAsciiWhitespace(word));
  if (pattern.text.empty() || (pattern.type && !ConsumeMark(rest, ")"))) return std::nullopt;
  if (double number = 0; absl::SimpleAtod(pattern.text, &number)) pattern.number = number;
  return pattern;
}

bool AttributeFilter::Pattern::Matches(const Value& value) const {
  if (!value.has_tuple_value() && !value.has_list_value()) return MatchesScalar(value);
  const auto& given =
      (value.has_tuple_value() ? value.tuple_value() : value.list_value()).elements();
  if (kind == Kind::kSequence) {
    return std::equal(
        elements.begin(), elements.end(), given.begin(), given.end(),
        [](const Pattern& wanted, const Value& each) { return wanted.Matches(each); });
  }
  return !given.empty() && std::all_of(given.begin(), given.end(),
                                       [this](const Value& each) { return MatchesScalar(each); });
}

bool AttributeFilter::Pattern::MatchesScalar(const Value& value) const {
  if (kind == Kind::kQuoted) return value.has_string_value() && value.string_value() == text;
  if (kind == Kind::kSequence || (type && type != value.value_case())) return false;
  switch (value.value_case()) {
    case Value::VALUE_NOT_SET:
      return absl::EqualsIgnoreCase(text, "None");
    case Value::kBoolValue: {
      bool wanted = false;
      return absl::SimpleAtob(text, &wanted) && wanted == value.bool_value();
    }
    case Value::kInt8Value:
      return number == value.int8_value();
    case Value::kInt16Value:
      return number == value.int16_value();
    case Value::kInt32Value:
      return number == value.int32_value();
    case Value::kInt64Value:
      return SameInteger(text, number, value.int64_value());
    case Value::kUint8Value:
      return number == value.uint8_value();
    case Value::kUint16Value:
      return number == value.uint16_value();
    case Value::kUint32Value:
      return number == value.uint32_value();
    case Value::kUint64Value:
      return SameInteger(text, number, value.uint64_value());
    case Value::kFloat32Value:
      return SameFloat(number, value.float32_value());
    case Value::kFloat64Value:
      return SameFloat(number, value.float64_value());
    case Value::kStringValue:
      return absl::EqualsIgnoreCase(text, value.string_value());
    case Value::kTupleValue:
    case Value::kListValue:
      break;
  }
  return false;
}

}  // namespace headrace
