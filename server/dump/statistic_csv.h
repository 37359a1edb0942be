#ifndef HEADRACE_SERVER_DUMP_STATISTIC_CSV_H_
#define HEADRACE_SERVER_DUMP_STATISTIC_CSV_H_

#include <string>

#include "absl/strings/string_view.h"
#include "headrace/v1/dump_record.pb.h"
#include "headrace/v1/dump_rule.pb.h"

// The lines of statistic.csv, with the columns that a rule asks for.
namespace headrace::server {

std::string StatisticHeader(const v1::DumpRule& rule);
std::string StatisticRow(const v1::DumpRule& rule, const v1::DumpRecord& record);

// Text as one field, which no spreadsheet takes for a formula.
std::string CsvText(absl::string_view text);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_DUMP_STATISTIC_CSV_H_
