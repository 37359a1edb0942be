#ifndef HEADRACE_SERVER_PASSES_PASS_CONTROL_H_
#define HEADRACE_SERVER_PASSES_PASS_CONTROL_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/v1/pass.pb.h"
#include "server/jobs/jobs.h"

namespace headrace::server {

// Answers for jobs' passes, and changes their switches. Thread-safe.
class PassControl {
 public:
  explicit PassControl(Jobs& jobs) : jobs_(jobs) {}

  // See v1.PassService.
  absl::StatusOr<v1::GetPassResponse> Get(const v1::GetPassRequest& request);
  absl::StatusOr<v1::ListPassesResponse> List(const v1::ListPassesRequest& request);
  absl::StatusOr<v1::SetPassesResponse> Set(const v1::SetPassesRequest& request);
  absl::StatusOr<v1::ResetPassesResponse> Reset(const v1::ResetPassesRequest& request);
  absl::StatusOr<v1::ImportPassesResponse> Import(const v1::ImportPassesRequest& request);
  absl::StatusOr<v1::ExportPassesResponse> Export(const v1::ExportPassesRequest& request);
  absl::StatusOr<v1::RegisterPassesResponse> Register(const v1::RegisterPassesRequest& request);
  absl::StatusOr<v1::CopyPassesResponse> Copy(const v1::CopyPassesRequest& request);

  static v1::WatchPassesResponse Watched(const v1::Snapshot& snapshot);

 private:
  using Edit = absl::FunctionRef<absl::Status(const v1::Snapshot& before, v1::PassSettings& own)>;

  struct Changed {
    v1::Snapshot before;
    v1::Snapshot after;
  };

  absl::StatusOr<v1::Snapshot> SnapshotOf(const std::string& job);
  absl::StatusOr<Changed> Change(const std::string& job, const v1::ChangeOptions& options,
                                 absl::string_view summary, Edit edit);

  Jobs& jobs_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PASSES_PASS_CONTROL_H_
