#ifndef HEADRACE_SERVER_SETTINGS_IMPORT_H_
#define HEADRACE_SERVER_SETTINGS_IMPORT_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/v1/job.pb.h"
#include "server/settings/settings.h"

namespace headrace::server {

// See v1.JobService. `renew` gives the dump rule its fresh start, or refuses it.
absl::StatusOr<v1::ImportJobResponse> ImportJob(
    Settings& settings, const v1::ImportJobRequest& request,
    absl::FunctionRef<absl::Status(v1::DumpRule&)> renew);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_SETTINGS_IMPORT_H_
