#include "core/dump/rule_import.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/dump/import_formats.h"

namespace headrace {

absl::StatusOr<ImportedRule> ImportRule(absl::string_view json) {
  HEADRACE_ASSIGN_OR_RETURN(const Setting file, Setting::Parse(json));
  HEADRACE_RETURN_IF_ERROR(file.CheckKeys(
      {"dump", "common_dump_settings", "DumpSettings", "e2e_dump_settings", "async_dump_settings"},
      /*warnings=*/nullptr));
  const Setting* acl = file.Find("dump");
  const bool mindspore = file.Find("common_dump_settings") || file.Find("DumpSettings") ||
                         file.Find("e2e_dump_settings") || file.Find("async_dump_settings");
  if (acl != nullptr && mindspore) {
    return InvalidArgument("the file has both acl.json's dump section and MindSpore's; keep one");
  }
  if (acl != nullptr) return ImportAcl(*acl);
  if (mindspore) return ImportMindSpore(file);

  HEADRACE_ASSIGN_OR_RETURN(const std::span<const Setting> members, file.Members());
  for (const Setting& member : members) {
    if (absl::StartsWithIgnoreCase(member.key(), "ge.")) return ImportGraphEngine(file);
  }
  for (const Setting& member : members) {
    if (absl::StrContains(absl::AsciiStrToLower(member.key()), "dump")) {
      return InvalidArgument("the key ", member.place(),
                             " is not a known section; the settings go under \"dump\" or "
                             "\"common_dump_settings\"");
    }
  }
  return ImportedRule{.warnings = {"the file has no \"dump\" or \"common_dump_settings\" section, "
                                   "so dumps are off"}};
}

absl::StatusOr<ImportedRule> ImportOptions(const Setting::Pairs& options) {
  HEADRACE_ASSIGN_OR_RETURN(const Setting section, Setting::FromPairs(options));
  return ImportGraphEngine(section);
}

}  // namespace headrace
