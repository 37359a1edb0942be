#ifndef HEADRACE_CLIENT_STREAM_CHANNEL_STREAM_H_
#define HEADRACE_CLIENT_STREAM_CHANNEL_STREAM_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/base/connection.h"
#include "client/stream/stream_driver.h"
#include "core/base/file.h"
#include "core/base/life_cycle.h"
#include "core/base/mutex.h"
#include "headrace/v1/channel.pb.h"

namespace headrace {

// What a producer's and a consumer's stream have in common: attaching, getting a
// lost connection back, and waiting. A subclass's destructor must stop `driver_`.
class ChannelStream : public StreamProtocol {
 public:
  // Starts the thread and waits until the daemon has answered.
  absl::Status Open();

  bool uses_shared_memory();

 protected:
  // It has ended for good, in any of these, once `failure_` is set.
  enum class Link { kAttaching, kConnected, kLost };
  static constexpr Move<Link> kLinkMoves[] = {{Link::kAttaching, Link::kConnected},
                                              {Link::kConnected, Link::kLost},
                                              {Link::kLost, Link::kConnected}};

  // When calls outrun the stream's thread, small messages are gathered for this long.
  static constexpr Duration kGatherTime = std::chrono::microseconds(500);

  ChannelStream(std::shared_ptr<Connection> connection, const std::string& method,
                std::string channel, Transport transport);

  // Whether Open() may return.
  virtual bool Attached() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return link_ != Link::kAttaching;
  }
  // The first message of a connection.
  virtual OutgoingMessage ComposeAttach() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;
  // Forgets what was only good for the connection that has ended.
  virtual void OnDisconnect() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;
  // Maps a newly offered arena.
  virtual absl::Status MapArena(Descriptor arena, size_t size) = 0;

  // Take in the arena offer, and the attachment and probe answer, of a response. If the arena is
  // UNAVAILABLE, the attachment must still be taken in: only an attached stream connects again.
  template <typename Response>
  absl::Status HandleArena(const Response& response) ABSL_LOCKS_EXCLUDED(mutex_) {
    return response.has_arena() ? Redeem(response.arena()) : absl::OkStatus();
  }
  template <typename Response>
  void HandleState(Response& response) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (response.has_attachment()) {
      attachment_ = response.attachment();
      link_.MoveTo(Link::kConnected);
    }
    if (response.has_channel()) {
      channel_.Swap(response.mutable_channel());
      channel_time_ = Clock::now();
    }
    probe_answered_ = std::max(probe_answered_, response.probe());
  }
  // Whether news of this many batches and bytes should not wait for more.
  bool WorthAMessage(uint64_t batches, uint64_t bytes) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Has a probe sent, and returns its number.
  uint64_t WantProbe() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return ++probe_wanted_; }
  // The probe to put in the next request, or 0.
  uint64_t TakeProbe() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool probe_due() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return probe_sent_ < probe_wanted_;
  }

  // Waits until `done`. Ends with the stream's error, CANCELLED on an interrupt, or
  // DEADLINE_EXCEEDED. Before it times out or logs, it asks the daemon for the
  // channel's state, from which `cause` explains the wait.
  absl::Status Await(absl::string_view what, Time deadline, absl::FunctionRef<bool()> done,
                     absl::FunctionRef<std::string()> cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // For waits that only need the daemon to answer.
  absl::Status AwaitDaemon(absl::string_view what, Time deadline, absl::FunctionRef<bool()> done)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Await(), for a stream that is leaving. It gives up on a daemon that is silent.
  absl::Status AwaitLeave(Time deadline, absl::FunctionRef<bool()> done,
                          absl::FunctionRef<std::string()> cause)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::string NoAnswer() const {
    return "the daemon at " + connection_->address() + " has not answered";
  }

  // For the paths that every batch takes. A thread that is woken under the lock often takes the
  // waker's core, only to block. Both let go of the lock for a moment.
  void NotifyUnlocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeUnlocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Ends the stream for good; later calls get `status` unless it had already failed.
  void Shut(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<Connection> connection_;
  const std::string channel_name_;
  Mutex mutex_;
  CondVar changed_;
  StreamDriver driver_;

  LifeCycle<kLinkMoves> link_ ABSL_GUARDED_BY(mutex_);
  v1::Attachment attachment_ ABSL_GUARDED_BY(mutex_);
  bool shared_memory_ ABSL_GUARDED_BY(mutex_) = false;
  // Counts connections, so that what belongs to an earlier one can be told.
  uint64_t connection_number_ ABSL_GUARDED_BY(mutex_) = 0;
  // Why the stream has ended, once it has.
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  // The channel as of the attachment or the last probe.
  v1::Channel channel_ ABSL_GUARDED_BY(mutex_);
  Time channel_time_ ABSL_GUARDED_BY(mutex_);

 private:
  absl::StatusOr<OutgoingMessage> Attach() final;
  std::filesystem::path RingFolder() const final { return socket_folder_; }
  int BulkConnections() const final { return bulk_connections_; }
  void NoteDial(const absl::Status& outcome) final;
  // Only a caller's thread may log.
  void TellOfNoBulk() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Duration> Disconnected(const absl::Status& status) final;
  absl::Status Redeem(const v1::ArenaOffer& offer) ABSL_LOCKS_EXCLUDED(mutex_);
  std::string Explain(absl::FunctionRef<std::string()> cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Only the driver's thread touches these three.
  Transport transport_;
  std::filesystem::path socket_folder_;
  int bulk_connections_ = 0;

  absl::Status no_bulk_ ABSL_GUARDED_BY(mutex_);
  Time lost_at_ ABSL_GUARDED_BY(mutex_);
  std::string lost_because_ ABSL_GUARDED_BY(mutex_);
  uint64_t probe_wanted_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t probe_sent_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t probe_answered_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_CHANNEL_STREAM_H_
