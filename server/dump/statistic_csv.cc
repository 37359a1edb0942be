#include "server/dump/statistic_csv.h"

#include <charconv>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/dump/layout.h"
#include "core/tensor/dtype.h"

namespace headrace::server {
namespace {

// MindSpore's, by v1::Statistic. Its last two count the values below and above zero.
constexpr const char* kTitles[v1::Statistic_ARRAYSIZE] = {
    "",           "Max Value",           "Min Value",
    "Avg Value",  "L2Norm Value",        "Count",
    "NaN Count",  "Negative Inf Count",  "Positive Inf Count",
    "Zero Count", "Negative Zero Count", "Positive Zero Count"};

std::vector<int> ColumnsOf(const v1::DumpRule& rule) {
  std::vector<int> columns(rule.statistics().begin(), rule.statistics().end());
  if (!columns.empty()) return columns;
  for (int column = v1::STATISTIC_MAX; column <= v1::STATISTIC_ZERO_COUNT; ++column) {
    columns.push_back(column);
  }
  return columns;
}

// The shortest text that reads back to the same value.
std::string Number(bool present, double value) {
  char text[32];
  return present ? std::string(text, std::to_chars(text, std::end(text), value).ptr) : "null";
}

std::string Cell(const v1::TensorStatistics& figures, int column) {
  switch (column) {
    case v1::STATISTIC_MAX:
      return Number(figures.has_max(), figures.max());
    case v1::STATISTIC_MIN:
      return Number(figures.has_min(), figures.min());
    case v1::STATISTIC_MEAN:
      return Number(figures.has_mean(), figures.mean());
    case v1::STATISTIC_L2_NORM:
      return Number(figures.has_l2_norm(), figures.l2_norm());
    case v1::STATISTIC_NAN_COUNT:
      return absl::StrCat(figures.nan_count());
    case v1::STATISTIC_NEGATIVE_INF_COUNT:
      return absl::StrCat(figures.negative_inf_count());
    case v1::STATISTIC_POSITIVE_INF_COUNT:
      return absl::StrCat(figures.positive_inf_count());
    case v1::STATISTIC_ZERO_COUNT:
      return absl::StrCat(figures.zero_count());
    case v1::STATISTIC_NEGATIVE_COUNT:
      return absl::StrCat(figures.negative_count());
    case v1::STATISTIC_POSITIVE_COUNT:
      return absl::StrCat(figures.positive_count());
    default:
      return absl::StrCat(figures.count());
  }
}

}  // namespace

std::string StatisticHeader(const v1::DumpRule& rule) {
  std::string line =
      "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape";
  for (const int column : ColumnsOf(rule)) absl::StrAppend(&line, ",", kTitles[column]);
  return line + (rule.statistics().empty() ? ",Operator\n" : "\n");
}

std::string StatisticRow(const v1::DumpRule& rule, const v1::DumpRecord& record) {
  const v1::TensorPlace& place = record.place();
  const v1::TensorSpec& spec = record.spec();
  std::string line =
      absl::StrCat(CsvText(record.op_type()), ",", CsvText(ScopedName(place)), ",0,0,",
                   record.timestamp_micros(), ",", SideName(place), ",", place.slot(), ",",
                   spec.size_bytes(), ",", InfoOf(static_cast<DType>(spec.dtype())).name, ",\"(",
                   absl::StrJoin(spec.shape(), ","), ")\"");
  for (const int column : ColumnsOf(rule)) {
    absl::StrAppend(&line, ",", Cell(record.statistics(), column));
  }
  if (rule.statistics().empty()) absl::StrAppend(&line, ",", CsvText(record.operator_text()));
  return line + "\n";
}

std::string CsvText(absl::string_view text) {
  const absl::string_view visible = absl::StripLeadingAsciiWhitespace(text);
  const bool formula = !visible.empty() && absl::StrContains("=+-@", visible[0]);
  std::string field = absl::StrCat(formula ? "'" : "", text);
  // Some spreadsheets also split at semicolons and tabs.
  if (field.find_first_of(",;\t\"\r\n") == std::string::npos) return field;
  return absl::StrCat("\"", absl::StrReplaceAll(field, {{"\"", "\"\""}}), "\"");
}

}  // namespace headrace::server
