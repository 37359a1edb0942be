#ifndef HEADRACE_SERVER_CHANNEL_REGISTRY_H_
#define HEADRACE_SERVER_CHANNEL_REGISTRY_H_

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "server/channel/channel.h"
#include "server/channel/tickets.h"

namespace headrace::server {

// Of those that have work left.
inline constexpr size_t kMaxChannels = 1024;
// Finished channels stay to be looked at, or reopened by a load: this many, and as many durable
// ones. Fewer, if their producers' states are large.
inline constexpr size_t kKeptFinishedChannels = 256;

// How long a call waits for a channel's disk, and what it then says.
inline constexpr Duration kDiskPatience = std::chrono::seconds(20);
absl::Status DiskIsSlow(const std::string& channel);

bool SpawnThread(std::function<void()> body);

// The daemon's channels, by name. Only calls that name a durable channel wait for its disk, and
// then not Find() and Admit(). Thread-safe.
class Registry {
 public:
  struct Options {
    // Holds one folder for each durable channel.
    std::filesystem::path folder;
    // Bounds the sum of capacity_bytes over the channels that have work left.
    uint64_t memory_limit_bytes = 0;
    // How long a producer may sit on room that it asked for without sending.
    Duration stall_timeout = std::chrono::seconds(30);
    // How long a channel with no client keeps the part of its reservation that is unused.
    Duration abandon_after = std::chrono::hours(1);
    BatchObserver observer;
    Spawn spawn = SpawnThread;
  };

  // Recovers the durable channels. One with a damaged log is kept as DAMAGED,
  // with its files untouched, and does not stop the others.
  static absl::StatusOr<std::unique_ptr<Registry>> Open(Options options);

  // See v1.ChannelService.
  absl::StatusOr<v1::CreateChannelResponse> Create(const v1::CreateChannelRequest& request);
  v1::ListChannelsResponse List(const v1::ListChannelsRequest& request);
  absl::StatusOr<v1::Channel> Get(const std::string& name);
  absl::Status Delete(const std::string& name);

  // With `resume` it must be the channel that the client knew: DATA_LOSS if a restart has lost it.
  absl::StatusOr<std::shared_ptr<Channel>> Find(const std::string& name,
                                                const v1::Attachment* resume = nullptr);
  // The same for a stream to attach to. One that was abandoned must get its reservation back.
  absl::StatusOr<std::shared_ptr<Channel>> Admit(const std::string& name,
                                                 const v1::Attachment* resume);

  // A load may put a channel that was over back to work. Call it without the channel's mutex.
  absl::Status CheckRoomToReopen(Channel& channel);

  // Grows a channel for batches of this size, as far as the daemon's memory allows. Fails if that
  // is less than a round. Call it without the channel's mutex.
  absl::Status Grow(Channel& channel, uint64_t batch_bytes);

  // Refuses new channels, streams and room.
  void BeginDrain();
  // Whether no attached client would lose data by a stop.
  bool Drained();
  // Ends every stream with UNAVAILABLE. Logs get a moment to be written, and stay on disk.
  void Close();

  bool draining();
  uint64_t reserved_bytes();
  size_t size();
  const Options& options() const { return options_; }
  const std::string& instance_id() const { return instance_id_; }
  Tickets& tickets() { return tickets_; }
  Headroom& headroom() { return *headroom_; }
  // The producers of all channels, who count themselves.
  std::atomic<uint64_t>& producers() { return producers_; }

 private:
  // An error for a damaged channel.
  using Entry = absl::StatusOr<std::shared_ptr<Channel>>;

  using Holder = std::pair<std::string_view, Channel::Usage>;

  explicit Registry(Options options);
  absl::Status NotFound(const std::string& name) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitChange(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Has other calls for the name wait until the result is destroyed, under the mutex.
  auto BeginChange(const std::string& name, uint64_t reserved_bytes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Within a change. It leaves the entry in place, and lets go of the mutex for the disk.
  absl::Status Discard(const std::string& name, const absl::Status& farewell)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetFinished(bool durable) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These are in registry_room.cc.
  Channel::Usage UsageOf(Channel& channel) const;
  // Of the channels that have work left or are being made.
  std::vector<Holder> HoldersExcept(const std::string& name) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckRoomFor(const std::string& name, uint64_t bytes,
                            bool names_holders = true) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  const std::string instance_id_;
  Tickets tickets_;
  const std::shared_ptr<Headroom> headroom_;
  std::atomic<uint64_t> producers_ = 0;
  Mutex mutex_;
  std::map<std::string, Entry> channels_ ABSL_GUARDED_BY(mutex_);
  // The names that are being created or deleted, with what each will reserve.
  std::map<std::string, uint64_t> changing_ ABSL_GUARDED_BY(mutex_);
  CondVar changed_;
  bool draining_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_REGISTRY_H_
