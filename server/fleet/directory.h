#ifndef HEADRACE_SERVER_FLEET_DIRECTORY_H_
#define HEADRACE_SERVER_FLEET_DIRECTORY_H_

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "headrace/v1/fleet.pb.h"
#include "server/etcd/mirror.h"
#include "server/fleet/stored.pb.h"

namespace headrace::server {

using fleet::stored::Placement;
// By the daemon's address.
using Placements = std::map<std::string, Placement>;

std::string DaemonKey(const std::string& address);
std::string PlacementKey(const std::string& job, const std::string& address);
std::string RunClaimKey(const std::string& job);

// The daemons to ask about a job.
struct Audience {
  // An answer lacks something without these.
  std::set<std::string> needed;
  // These may have a part, but are not missed.
  std::set<std::string> possible;
};

// Which daemons there are, and which of them have each job, as etcd last said. Thread-safe.
class Directory {
 public:
  static absl::StatusOr<std::unique_ptr<Directory>> Open(Etcd& etcd,
                                                         const std::filesystem::path& copy);

  // Those that hold a lease.
  std::map<std::string, v1::Daemon> Registered() const;
  bool IsRegistered(const std::string& address) const;
  // Whether it holds a lease or has a job.
  bool Knows(const std::string& address) const;

  std::vector<std::string> JobNames() const;
  std::vector<std::string> JobsAt(const std::string& address) const;
  Placements PlacementsOf(const std::string& job) const;
  std::optional<Placement> Find(const std::string& job, const std::string& address) const;
  // The run that has ranks, or else that began last. Empty if there is none.
  std::string LatestRun(const std::string& job) const;
  // A daemon that has lost its lease is not needed once its ranks have left, or have been taken
  // over by other daemons or by a later run.
  Audience WithRanksOf(const std::string& job) const;
  Audience WithFilesOf(const std::string& job) const;

  absl::Status fault() const { return mirror_->fault(); }

 private:
  Directory() = default;
  void Note(const std::string& key, const Etcd::Entry* entry);

  mutable Mutex mutex_;
  std::map<std::string, v1::Daemon> registered_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Placements> jobs_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Mirror> mirror_;  // Last, as it calls Note().
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_FLEET_DIRECTORY_H_
