#ifndef HEADRACE_CORE_DUMP_RULE_EXPORT_H_
#define HEADRACE_CORE_DUMP_RULE_EXPORT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/v1/dump.pb.h"

namespace headrace {

enum class RuleFormat { kAcl, kMindSpore };

struct ExportedRule {
  std::string json;
  // What the format cannot say, and whether the file therefore selects more or less.
  std::vector<std::string> warnings;
};

// Writes the rule that applies to `job` in the current form of acl.json or of MindSpore's dump
// JSON. FAILED_PRECONDITION if there is none, or if the format can say none of its selection.
absl::StatusOr<ExportedRule> ExportRule(const std::string& job,
                                        const v1::GetDumpRuleResponse& stored, RuleFormat format);

}  // namespace headrace

#endif  // HEADRACE_CORE_DUMP_RULE_EXPORT_H_
