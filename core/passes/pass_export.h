#ifndef HEADRACE_CORE_PASSES_PASS_EXPORT_H_
#define HEADRACE_CORE_PASSES_PASS_EXPORT_H_

#include "absl/status/statusor.h"
#include "headrace/v1/pass.pb.h"
#include "headrace/v1/settings.pb.h"

namespace headrace {

// The decisions of all layers in another tool's form, with a warning for what it cannot carry.
absl::StatusOr<v1::ExportPassesResponse> ExportPasses(const v1::Snapshot& snapshot,
                                                      v1::PassFormat format);

}  // namespace headrace

#endif  // HEADRACE_CORE_PASSES_PASS_EXPORT_H_
