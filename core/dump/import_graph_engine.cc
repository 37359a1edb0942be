// GraphEngine's ge.exec.* options.

#include <algorithm>

#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/dump/import_formats.h"
#include "core/dump/rule_words.h"

namespace headrace {
namespace {

constexpr int kMaxOptionStepItems = 100;

absl::StatusOr<bool> ReadSwitch(const Setting* option) {
  if (option == nullptr || option->Text().value_or("-").empty()) return false;
  HEADRACE_ASSIGN_OR_RETURN(const size_t position, option->Choice({"0", "1"}));
  return position == 1;
}

// What applies only with ge.exec.enableDump.
absl::StatusOr<v1::DumpRule> ReadPlainDump(const Setting& options) {
  v1::DumpRule rule;
  rule.set_enabled(true);
  rule.set_data(v1::DUMP_DATA_TENSOR);
  const Setting* steps = options.Find("ge.exec.dumpStep");
  if (steps && std::ranges::count(steps->Text().value_or(""), '|') >= kMaxOptionStepItems) {
    return InvalidArgument(steps->place(), " has more than ", kMaxOptionStepItems,
                           " items; use ranges");
  }
  HEADRACE_RETURN_IF_ERROR(ImportSteps(steps, rule));
  HEADRACE_RETURN_IF_ERROR(ImportMode(options.Find("ge.exec.dumpMode"), rule));
  HEADRACE_RETURN_IF_ERROR(ImportData(options.Find("ge.exec.dumpData"), DataWords(), rule));
  if (const Setting* layers = options.Find("ge.exec.dumpLayer")) {
    HEADRACE_ASSIGN_OR_RETURN(const std::string text, layers->Text());
    for (const auto layer : absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
      rule.mutable_any_model()->add_layers(std::string(layer));
    }
  }
  rule.set_all_models(!rule.has_any_model());
  return rule;
}

// What applies only with ge.exec.enableDumpDebug. Without a mode, the rule is off.
absl::StatusOr<v1::DumpRule> ReadDebugDump(const Setting& options) {
  v1::DumpRule rule;
  const Setting* mode = options.Find("ge.exec.dumpDebugMode");
  if (mode == nullptr) return rule;
  HEADRACE_ASSIGN_OR_RETURN(const size_t position, mode->Choice(OverflowModeWords()));
  rule.set_enabled(true);
  rule.set_all_models(true);
  rule.mutable_overflow()->set_mode(ValueAt<v1::OverflowMode>(position));
  return rule;
}

}  // namespace

absl::StatusOr<ImportedRule> ImportGraphEngine(const Setting& options) {
  ImportedRule imported;
  HEADRACE_RETURN_IF_ERROR(options.CheckKeys(
      {"ge.exec.enableDump", "ge.exec.enableDumpDebug", "ge.exec.dumpPath", "ge.exec.dumpStep",
       "ge.exec.dumpMode", "ge.exec.dumpDebugMode", "ge.exec.dumpData", "ge.exec.dumpLayer"},
      &imported.warnings));
  HEADRACE_ASSIGN_OR_RETURN(const bool dump, ReadSwitch(options.Find("ge.exec.enableDump")));
  HEADRACE_ASSIGN_OR_RETURN(const bool debug, ReadSwitch(options.Find("ge.exec.enableDumpDebug")));
  if (dump && debug) {
    return InvalidArgument("ge.exec.enableDump and ge.exec.enableDumpDebug are both 1; choose one");
  }
  // Both are read, so that a bad value is named even where it is not used.
  HEADRACE_ASSIGN_OR_RETURN(const v1::DumpRule plain_rule, ReadPlainDump(options));
  HEADRACE_ASSIGN_OR_RETURN(const v1::DumpRule debug_rule, ReadDebugDump(options));
  if (dump) imported.rule = plain_rule;
  if (debug) imported.rule = debug_rule;
  if (imported.rule.enabled()) {
    HEADRACE_RETURN_IF_ERROR(ImportPath(options.Find("ge.exec.dumpPath"), imported));
  } else {
    imported.warnings.emplace_back(
        debug ? "ge.exec.dumpDebugMode is not given, so dumps are off"
              : "neither ge.exec.enableDump nor ge.exec.enableDumpDebug is 1, so dumps are off");
  }
  return imported;
}

}  // namespace headrace
