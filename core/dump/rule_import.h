#ifndef HEADRACE_CORE_DUMP_RULE_IMPORT_H_
#define HEADRACE_CORE_DUMP_RULE_IMPORT_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/config/setting.h"
#include "core/dump/import_formats.h"

namespace headrace {

// Reads acl.json, any generation of MindSpore's dump JSON, or an object of ge.exec.* options.
absl::StatusOr<ImportedRule> ImportRule(absl::string_view json);

// Reads GraphEngine's ge.exec.* options.
absl::StatusOr<ImportedRule> ImportOptions(const Setting::Pairs& options);

}  // namespace headrace

#endif  // HEADRACE_CORE_DUMP_RULE_IMPORT_H_
