#ifndef HEADRACE_SERVER_PROPOSALS_LIVE_CHANNEL_HISTORY_H_
#define HEADRACE_SERVER_PROPOSALS_LIVE_CHANNEL_HISTORY_H_

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include "core/base/mutex.h"
#include "headrace/v1/channel.pb.h"
#include "server/channel/registry.h"
#include "server/proposals/live/live.h"

namespace headrace::server {

// Looks at the channels that have clients a few times a second, and remembers five minutes.
// Thread-safe.
class ChannelHistory {
 public:
  explicit ChannelHistory(Registry& channels);
  ~ChannelHistory();

  // From the looks that lie between the two times. Nothing if there are not two.
  std::optional<LiveChannel> Between(const std::string& channel, Time begin, Time end);

 private:
  struct Group {
    double holding_seconds = 0;
    double waiting_seconds = 0;
    uint32_t consumers = 0;
  };

  // Running totals.
  struct Look {
    Time time;
    uint64_t batches = 0;
    uint64_t bytes = 0;
    std::map<std::string, double> blocked_seconds;
    std::map<std::string, Group> groups;
  };

  struct Record {
    std::string incarnation_id;
    v1::ChannelOptions options;
    std::deque<Look> looks;

    void Add(const v1::Channel& channel, Time now);
  };

  void Run();

  Registry& channels_;
  Mutex mutex_;
  CondVar stopped_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<std::string, Record> records_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_LIVE_CHANNEL_HISTORY_H_
