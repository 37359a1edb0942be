#ifndef HEADRACE_SERVER_FLEET_MEMBERSHIP_H_
#define HEADRACE_SERVER_FLEET_MEMBERSHIP_H_

#include <map>
#include <string>
#include <thread>

#include "core/base/mutex.h"
#include "server/etcd/etcd.h"
#include "server/fleet/directory.h"
#include "server/jobs/jobs.h"

namespace headrace::server {

// Keeps this daemon registered under a lease, and its jobs' placements current. Thread-safe.
class Membership {
 public:
  // The references must outlive this.
  Membership(Etcd& etcd, const Directory& directory, Jobs& jobs, std::string address);
  // Gives up the lease. The placements stay.
  ~Membership();

  // Call when a rank has come or gone, or a job has been deleted. It does not wait.
  void Wake();

  // As this daemon would publish it now, but for its times and settings.
  Placement PlacementOf(const std::string& job);

 private:
  void Run();
  absl::Status HoldLease();
  absl::Status Publish();

  Etcd& etcd_;
  const Directory& directory_;
  Jobs& jobs_;
  const std::string address_;

  // Only the thread touches these.
  v1::Daemon self_;
  Etcd::Lease lease_ = 0;
  Time renew_at_;

  Mutex mutex_;
  CondVar changed_;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_FLEET_MEMBERSHIP_H_
