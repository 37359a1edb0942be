#ifndef HEADRACE_SERVER_DUMP_STEP_FILES_H_
#define HEADRACE_SERVER_DUMP_STEP_FILES_H_

#include <cstdint>
#include <filesystem>
#include <span>

#include "absl/status/status.h"
#include "headrace/v1/dump_record.pb.h"
#include "headrace/v1/dump_rule.pb.h"

// The files that all of a step's tensors share: the index, statistic.csv and mapping.csv.
namespace headrace::server {

// What the files take before their first record, and what a record adds to them.
uint64_t StepFilesBytes(const v1::DumpRule& rule);
uint64_t RecordBytes(const v1::DumpRule& rule, const v1::DumpRecord& record);

// Replaces each file with a longer one, so that it is whole at all times. The caller holds
// the folder's mutex.
absl::Status AddRecords(const std::filesystem::path& folder, const v1::DumpRule& rule,
                        std::span<const v1::DumpRecord> records);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_DUMP_STEP_FILES_H_
