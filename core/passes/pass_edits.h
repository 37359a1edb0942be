#ifndef HEADRACE_CORE_PASSES_PASS_EDITS_H_
#define HEADRACE_CORE_PASSES_PASS_EDITS_H_

#include <string>

#include "absl/status/status.h"
#include "core/passes/stored_settings.h"
#include "headrace/v1/settings.pb.h"

// Changes to a job's pass settings. In each, `own` is a copy of the job's own settings in `before`.
// A request is validated whole, and `own` is untouched if it is refused.

namespace headrace {

// Of one job, as is kMaxPassSwitches.
inline constexpr int kMaxRegisteredPasses = 1000;
inline constexpr size_t kMaxPassDescriptionBytes = 500;

// Takes known passes by any of their names, and "ALL" for Graph, UB or both. Any other name is
// NOT_FOUND. A pass cannot be both on and off in one request.
absl::Status SetSwitches(const v1::Snapshot& before,
                         const google::protobuf::RepeatedPtrField<v1::PassSwitch>& switches,
                         v1::PassSettings& own);

// Takes known passes, set or not, names that are kept from a file, and "ALL". With no names,
// everything goes but the registered passes.
absl::Status ResetSwitches(const v1::Snapshot& before,
                           const google::protobuf::RepeatedPtrField<std::string>& names,
                           v1::PassSettings& own);

// Each pass replaces one of its name that the job registered, and may share no name or code with
// any other. One that the catalogue or "default" has exactly alike is no clash. A name under
// "inductor." is an Inductor switch.
absl::Status RegisterPasses(const v1::Snapshot& before,
                            const google::protobuf::RepeatedPtrField<v1::PassInfo>& passes,
                            v1::PassSettings& own);

}  // namespace headrace

#endif  // HEADRACE_CORE_PASSES_PASS_EDITS_H_
