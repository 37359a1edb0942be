#ifndef HEADRACE_CORE_DUMP_IMPORT_FORMATS_H_
#define HEADRACE_CORE_DUMP_IMPORT_FORMATS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/config/setting.h"
#include "headrace/v1/dump_rule.pb.h"

// The reader of each format, and what they share. Others include rule_import.h.

namespace headrace {

struct ImportedRule {
  // Not yet normalized, so that a caller can tell what the source left open.
  v1::DumpRule rule;
  // What the source says that is not acted on.
  std::vector<std::string> warnings;
  // Set if nothing of the source's selection can be honoured. That is an error, unless the
  // caller has a selection of its own.
  std::string why_no_selection;
};

absl::StatusOr<ImportedRule> ImportAcl(const Setting& dump);
absl::StatusOr<ImportedRule> ImportMindSpore(const Setting& file);
absl::StatusOr<ImportedRule> ImportGraphEngine(const Setting& options);

// Each of these takes a value that may be absent, and then leaves the rule as it is.
absl::Status ImportPath(const Setting* path, ImportedRule& imported);
absl::Status ImportSteps(const Setting* steps, v1::DumpRule& rule);
absl::Status ImportMode(const Setting* mode, v1::DumpRule& rule);
absl::Status ImportData(const Setting* data, const std::vector<std::string>& words,
                        v1::DumpRule& rule);

absl::StatusOr<bool> FlagOr(const Setting* flag, bool absent);
absl::StatusOr<uint64_t> UnsignedOr(const Setting* number, uint64_t max, uint64_t absent);

}  // namespace headrace

#endif  // HEADRACE_CORE_DUMP_IMPORT_FORMATS_H_
