#ifndef HEADRACE_SERVER_PROPOSALS_ASCEND_READ_ASCEND_H_
#define HEADRACE_SERVER_PROPOSALS_ASCEND_READ_ASCEND_H_

#include "absl/status/status.h"
#include "server/proposals/profile.h"
#include "server/proposals/profile_files.h"

namespace headrace::server {

// Reads the CSV files of the current Ascend layout. Each rank is taken from the best that it has:
// trace_view.json, which is left to the trace reader; then kernel_details.csv; then
// step_trace_time.csv; then its rows in cluster_step_trace_time.csv.
absl::Status ReadAscendTables(ProfileFiles& files, Profile& profile);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_ASCEND_READ_ASCEND_H_
