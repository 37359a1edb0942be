#ifndef HEADRACE_SERVER_CHANNEL_TICKETS_H_
#define HEADRACE_SERVER_CHANNEL_TICKETS_H_

#include <deque>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/base/mutex.h"
#include "server/channel/arena.h"

namespace headrace::server {

// One-time tickets, each for one arena's descriptor. Thread-safe.
class Tickets {
 public:
  static constexpr Duration kLifetime = std::chrono::minutes(1);

  std::string Issue(const std::shared_ptr<Arena>& arena, Time now);
  // Null if the ticket is unknown, used or expired, or its arena has gone.
  std::shared_ptr<Arena> Redeem(const std::string& ticket, Time now);

 private:
  void Expire(Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<Arena>> open_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::pair<Time, std::string>> issued_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_TICKETS_H_
