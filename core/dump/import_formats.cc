#include "core/dump/import_formats.h"

#include "core/base/names.h"
#include "core/base/status.h"
#include "core/dump/rule_words.h"
#include "core/dump/steps.h"

namespace headrace {

absl::Status ImportPath(const Setting* path, ImportedRule& imported) {
  if (path == nullptr) return absl::OkStatus();
  HEADRACE_ASSIGN_OR_RETURN(const std::string text, path->Text());
  if (text.empty()) return absl::OkStatus();
  imported.rule.set_imported_path(text);
  imported.warnings.push_back(absl::StrCat(
      path->place(), " ", Quote(text),
      " is only kept for export: the daemon writes under its --dump_dir, where --path chooses a "
      "subfolder"));
  return absl::OkStatus();
}

absl::Status ImportSteps(const Setting* steps, v1::DumpRule& rule) {
  if (steps == nullptr) return absl::OkStatus();
  HEADRACE_ASSIGN_OR_RETURN(const std::string text, steps->Text());
  const absl::StatusOr<StepSet> parsed = StepSet::Parse(text);
  if (!parsed.ok()) return Annotate(parsed.status(), steps->place());
  rule.set_steps(parsed->ToString());
  return absl::OkStatus();
}

absl::Status ImportMode(const Setting* mode, v1::DumpRule& rule) {
  if (mode == nullptr) return absl::OkStatus();
  HEADRACE_ASSIGN_OR_RETURN(const size_t position, mode->Choice(ModeWords()));
  rule.set_mode(ValueAt<v1::DumpMode>(position));
  return absl::OkStatus();
}

absl::Status ImportData(const Setting* data, const std::vector<std::string>& words,
                        v1::DumpRule& rule) {
  if (data == nullptr) return absl::OkStatus();
  HEADRACE_ASSIGN_OR_RETURN(const size_t position, data->Choice(words));
  rule.set_data(ValueAt<v1::DumpData>(position));
  return absl::OkStatus();
}

absl::StatusOr<bool> FlagOr(const Setting* flag, bool absent) {
  return flag == nullptr ? absent : flag->Flag();
}

absl::StatusOr<uint64_t> UnsignedOr(const Setting* number, uint64_t max, uint64_t absent) {
  return number == nullptr ? absent : number->Unsigned(max);
}

}  // namespace headrace
