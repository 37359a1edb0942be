#ifndef HEADRACE_CORE_PASSES_PASS_IMPORT_H_
#define HEADRACE_CORE_PASSES_PASS_IMPORT_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "headrace/v1/pass.pb.h"
#include "headrace/v1/settings.pb.h"

namespace headrace {

// Reads fusion_switch.cfg in either form, an opt_module.* map as JSON or as KEY=VALUE lines, or
// Inductor switches as JSON, and replaces the part of `own` that the form stands for. `own` is a
// copy of the job's own settings in `before`, and is untouched on error. `text` may be any bytes.
absl::StatusOr<v1::PassFormat> ImportPasses(const v1::Snapshot& before, absl::string_view text,
                                            absl::string_view file_name, v1::PassSettings& own);

}  // namespace headrace

#endif  // HEADRACE_CORE_PASSES_PASS_IMPORT_H_
