#ifndef HEADRACE_SERVER_DUMP_DUMP_CONTROL_H_
#define HEADRACE_SERVER_DUMP_DUMP_CONTROL_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "headrace/v1/dump.pb.h"
#include "server/access/caller.h"
#include "server/dump/channel_tap.h"
#include "server/dump/dump_dir.h"
#include "server/jobs/jobs.h"
#include "server/jobs/survey.h"

namespace headrace::server {

// Changes jobs' dump rules, and says what has come of them. Thread-safe.
class DumpControl {
 public:
  // Fails for a channel that does not exist.
  using FindChannel = std::function<absl::Status(const std::string& name)>;

  DumpControl(Jobs& jobs, DumpDir& dir, ChannelTap& tap, FindChannel find_channel)
      : jobs_(jobs), dir_(dir), tap_(tap), find_channel_(std::move(find_channel)) {}

  // See v1.DumpService.
  absl::StatusOr<v1::SetDumpRuleResponse> Set(const v1::SetDumpRuleRequest& request,
                                              const Caller& caller, const Surveyor& others);
  absl::StatusOr<v1::UpdateDumpRuleResponse> Update(const v1::UpdateDumpRuleRequest& request,
                                                    const Caller& caller, const Surveyor& others);
  absl::StatusOr<v1::GetDumpRuleResponse> Get(const v1::GetDumpRuleRequest& request);
  absl::StatusOr<v1::CheckDumpResponse> Check(const v1::CheckDumpRequest& request);
  absl::StatusOr<v1::GetDumpStatusResponse> Status(const v1::GetDumpStatusRequest& request);
  absl::StatusOr<v1::ListDumpsResponse> List(const v1::ListDumpsRequest& request);
  absl::StatusOr<v1::DeleteDumpsResponse> Delete(const v1::DeleteDumpsRequest& request);

  // See v1.JobService.
  absl::StatusOr<v1::RollBackJobResponse> RollBack(const v1::RollBackJobRequest& request,
                                                   const Caller& caller, const Surveyor& others);
  absl::StatusOr<v1::ImportJobResponse> Import(const v1::ImportJobRequest& request,
                                               const Caller& caller, const Surveyor& others);

 private:
  // How far a job's ranks have come, at all daemons.
  struct Front {
    // Absent if no rank is attached.
    std::optional<RankTable::Pace> pace;
    std::vector<v1::SilentDaemon> silent;
  };

  // Asks nobody, and is empty, unless the rule is for the coming steps.
  Front FindFront(const std::string& job, const v1::DumpRule& rule, const Surveyor& others);
  // Gives a valid rule its id and its coming steps. Returns the margin of those. Whichever
  // way a rule comes to be on, the caller must be allowed its channels.
  static absl::StatusOr<std::optional<uint64_t>> Activate(const std::string& job,
                                                          const Caller& caller, const Front& front,
                                                          v1::DumpRule& rule);
  // A deleted job's dumps can still be reached.
  absl::Status CheckKnown(const std::string& job);

  Jobs& jobs_;
  DumpDir& dir_;
  ChannelTap& tap_;
  const FindChannel find_channel_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_DUMP_DUMP_CONTROL_H_
