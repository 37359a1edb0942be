#ifndef HEADRACE_SERVER_SETTINGS_STORE_H_
#define HEADRACE_SERVER_SETTINGS_STORE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/v1/settings.pb.h"

namespace headrace::server {

// A store keeps this many of each job's revisions.
inline constexpr uint64_t kKeptRevisions = 1000;

// Keeps every job's revisions. Other daemons may share it. Thread-safe.
class SettingsStore {
 public:
  // Gets a job's latest revision, which is revision 0 once the job has been deleted.
  using Follower = std::function<void(const std::string& job, v1::Revision latest)>;

  virtual ~SettingsStore() = default;

  // Call once, before the others. `follower` gets every job before this returns, and then
  // each change, in order and one at a time. It must not call the store.
  virtual absl::Status Follow(Follower follower) = 0;

  // ABORTED unless `revision` is the one after the job's latest. On success it would
  // survive a crash, and the follower has had it.
  virtual absl::Status Append(const std::string& job, const v1::Revision& revision) = 0;

  // Removes all the job's revisions. ABORTED unless `latest` is its latest.
  virtual absl::Status Remove(const std::string& job, uint64_t latest) = 0;

  // Nothing if the revision is not kept.
  virtual absl::StatusOr<std::optional<v1::Revision>> Read(const std::string& job,
                                                           uint64_t revision) = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_SETTINGS_STORE_H_
