#ifndef HEADRACE_SERVER_DUMP_CHANNEL_TAP_H_
#define HEADRACE_SERVER_DUMP_CHANNEL_TAP_H_

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "core/base/mutex.h"
#include "core/dump/steps.h"
#include "server/channel/payload.h"
#include "server/dump/dump_dir.h"
#include "server/jobs/jobs.h"

namespace headrace::server {

// Dumps batches as channels accept them, for the rules that name a channel. It writes on a thread
// of its own, and drops and counts what its queue has no room for. Thread-safe.
class ChannelTap {
 public:
  ChannelTap(Jobs& jobs, DumpDir& dir);
  ~ChannelTap();

  // Copies nothing and never waits for the disk, so it may run under the channel's mutex.
  void Observe(const std::string& channel, uint64_t sequence, const Payload& payload,
               Headroom& headroom);

  // Nothing unless the job's own rule is on and names the channel.
  std::optional<v1::DumpProgress> ProgressOf(const std::string& job, const std::string& channel);

 private:
  // One rule's claim on one channel. `state` is guarded by the tap's mutex.
  struct Target {
    RuleKey key;
    std::string channel;
    StepSet steps;
    v1::DumpRule rule;
    stored::DumpAccount::Channel state;
  };

  struct Task {
    std::shared_ptr<Target> target;
    uint64_t sequence = 0;
    absl::Time time;
    Payload payload;
    Headroom::Share share;
  };

  void Retarget(const std::string& job);
  void Run();
  void Write(const Task& task, const std::string& run);
  // Under an overflow rule: whether the batch is one to keep.
  bool NoteOverflow(Target& target, const std::string& run,
                    std::span<const v1::DumpRecord> records);

  Jobs& jobs_;
  DumpDir& dir_;
  std::atomic<bool> any_target_ = false;
  Mutex mutex_;
  CondVar queued_;
  std::multimap<std::string, std::shared_ptr<Target>> targets_ ABSL_GUARDED_BY(mutex_);
  std::deque<Task> tasks_ ABSL_GUARDED_BY(mutex_);
  uint64_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  Settings::Subscription subscription_;
  std::thread thread_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_DUMP_CHANNEL_TAP_H_
