#include "server/dump/step_files.h"

#include "absl/strings/match.h"
#include "core/base/file.h"
#include "core/base/status.h"
#include "core/dump/layout.h"
#include "core/dump/rule.h"
#include "core/tensor/dtype.h"
#include "server/dump/statistic_csv.h"

namespace headrace::server {
namespace {

namespace fs = std::filesystem;

// Protobuf messages that are joined read as one.
std::string IndexStart() {
  v1::DumpIndex index;
  index.set_format_version(kDumpFormatVersion);
  return index.SerializeAsString();
}

std::string IndexEntry(const v1::DumpRecord& record) {
  v1::DumpIndex index;
  *index.add_records() = record;
  return index.SerializeAsString();
}

std::string MappingRow(const v1::DumpRecord& record) {
  const std::string original = TensorFileName(record);
  if (record.file().empty() || record.file() == original) return "";
  return absl::StrCat(record.file(), ",", CsvText(original), "\n");
}

absl::StatusOr<std::string> ReadIfThere(const fs::path& path) {
  absl::StatusOr<std::string> text = ReadWholeFile(path);
  return absl::IsNotFound(text.status()) ? "" : text;
}

absl::Status AddRows(const fs::path& path, const v1::DumpRule& rule, const std::string& whole_index,
                     std::span<const v1::DumpRecord> added) {
  HEADRACE_ASSIGN_OR_RETURN(std::string text, ReadIfThere(path));
  const std::string header = StatisticHeader(rule);
  if (absl::StartsWith(text, header)) {
    for (const v1::DumpRecord& record : added) text += StatisticRow(rule, record);
    return WriteWholeFile(path, text);
  }
  // It is new, or an earlier rule wrote other columns for this step.
  HEADRACE_ASSIGN_OR_RETURN(const v1::DumpIndex index, ParseIndex(whole_index));
  text = header;
  for (const v1::DumpRecord& record : index.records()) {
    if (IsKnown(static_cast<DType>(record.spec().dtype()))) text += StatisticRow(rule, record);
  }
  return WriteWholeFile(path, text);
}

}  // namespace

uint64_t StepFilesBytes(const v1::DumpRule& rule) {
  return IndexStart().size() + (KeepsStatistics(rule) ? StatisticHeader(rule).size() : 0);
}

uint64_t RecordBytes(const v1::DumpRule& rule, const v1::DumpRecord& record) {
  return IndexEntry(record).size() + MappingRow(record).size() +
         (KeepsStatistics(rule) ? StatisticRow(rule, record).size() : 0);
}

absl::Status AddRecords(const fs::path& folder, const v1::DumpRule& rule,
                        std::span<const v1::DumpRecord> records) {
  HEADRACE_ASSIGN_OR_RETURN(std::string index, ReadIfThere(folder / kIndexFile));
  if (index.empty()) index = IndexStart();
  if (!absl::StartsWith(index, IndexStart())) {
    return FailedPrecondition((folder / kIndexFile).string(),
                              " is of another format; start a new run");
  }
  std::string mapped;
  for (const v1::DumpRecord& record : records) {
    index += IndexEntry(record);
    mapped += MappingRow(record);
  }
  if (index.size() > kMaxIndexBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the records of step ", records[0].place().step(), " take more than ",
                     FormatBytes(kMaxIndexBytes), "; see that the job calls step()"));
  }
  if (!mapped.empty()) {
    HEADRACE_ASSIGN_OR_RETURN(const std::string before, ReadIfThere(folder / kMappingFile));
    HEADRACE_RETURN_IF_ERROR(WriteWholeFile(folder / kMappingFile, before + mapped));
  }
  if (KeepsStatistics(rule)) {
    HEADRACE_RETURN_IF_ERROR(AddRows(folder / kStatisticsFile, rule, index, records));
  }
  // Last, so that whatever it names is there.
  return WriteWholeFile(folder / kIndexFile, index);
}

}  // namespace headrace::server
