#ifndef HEADRACE_CORE_PASSES_PASS_CHECK_H_
#define HEADRACE_CORE_PASSES_PASS_CHECK_H_

#include "absl/status/statusor.h"
#include "headrace/v1/pass_settings.pb.h"

namespace headrace {

// Validates a job's whole pass settings, as from a file, and returns them as they are stored.
// Switches of unknown passes are kept, since "default" may register those later.
absl::StatusOr<v1::PassSettings> NormalizePasses(const v1::PassSettings& given);

}  // namespace headrace

#endif  // HEADRACE_CORE_PASSES_PASS_CHECK_H_
