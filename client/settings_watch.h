#ifndef HEADRACE_CLIENT_SETTINGS_WATCH_H_
#define HEADRACE_CLIENT_SETTINGS_WATCH_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "headrace/v1/settings.pb.h"

namespace headrace {

class Connection;

// Follows one job's settings, across restarts of the daemon.
class SettingsWatch {
 public:
  // The snapshot, at once the first time and then when it has changed; of several changes, only
  // the last. DEADLINE_EXCEEDED after `timeout`, and UNAVAILABLE once the daemon has been away
  // for the client's reconnect_timeout.
  absl::StatusOr<v1::Snapshot> Next(absl::Duration timeout = absl::InfiniteDuration());

 private:
  friend class Client;
  class Stream;

  SettingsWatch(std::shared_ptr<Connection> connection, const std::string& job);

  std::shared_ptr<Stream> stream_;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_SETTINGS_WATCH_H_
