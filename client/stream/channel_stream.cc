#include "client/stream/channel_stream.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "client/stream/shared_arena.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {
namespace {

using std::chrono::milliseconds;

// How far past its timeout a wait goes for the daemon's answer to a probe.
constexpr Duration kProbePatience = milliseconds(500);
constexpr Duration kMinBackoff = milliseconds(10);
constexpr Duration kMaxBackoff = milliseconds(1000);
constexpr Duration kMaxLogInterval = std::chrono::minutes(10);
constexpr absl::Duration kAttachTimeout = absl::Seconds(60);

// gRPC reports a broken connection under any of these.
bool IsConnectionError(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsInternal(status) ||
         absl::IsUnknown(status);
}

}  // namespace

ChannelStream::ChannelStream(std::shared_ptr<Connection> connection, const std::string& method,
                             std::string channel, Transport transport)
    : connection_(std::move(connection)),
      channel_name_(std::move(channel)),
      driver_(connection_, method, *this),
      transport_(transport) {}

absl::Status ChannelStream::Open() {
  driver_.Start();
  MutexLock lock(mutex_);
  HEADRACE_RETURN_IF_ERROR(AwaitDaemon("attaching", DeadlineAfter(kAttachTimeout), [this] {
    mutex_.AssertHeld();
    return Attached();
  }));
  TellOfNoBulk();
  return absl::OkStatus();
}

void ChannelStream::NoteDial(const absl::Status& outcome) {
  MutexLock lock(mutex_);
  no_bulk_ = outcome;
}

void ChannelStream::TellOfNoBulk() {
  if (no_bulk_.ok() || link_ != Link::kConnected) return;
  const std::string message = absl::StrCat(
      "batches go over gRPC, which is slower, as a bulk connection to ", connection_->address(),
      " has failed: ", std::exchange(no_bulk_, absl::OkStatus()).message());
  MutexUnlock unlock(mutex_);
  connection_->Log(message);
}

bool ChannelStream::uses_shared_memory() {
  MutexLock lock(mutex_);
  return shared_memory_;
}

bool ChannelStream::WorthAMessage(uint64_t batches, uint64_t bytes) const {
  // Each message costs system calls at both ends, but waiting leaves the channel's room unused.
  constexpr uint64_t kGatherBytes = 2 * kMiB;
  constexpr uint64_t kGatherBatches = 4;
  constexpr uint64_t kMinGatherBytes = 256 * kKiB;
  const v1::ChannelOptions& options = channel_.options();
  return batches >= options.capacity() / 4 ||
         bytes >= std::min(kGatherBytes, options.capacity_bytes() / 4) ||
         (batches >= kGatherBatches && bytes >= kMinGatherBytes);
}

uint64_t ChannelStream::TakeProbe() { return probe_due() ? probe_sent_ = probe_wanted_ : 0; }

absl::Status ChannelStream::Await(absl::string_view what, Time deadline,
                                  absl::FunctionRef<bool()> done,
                                  absl::FunctionRef<std::string()> cause) {
  if (done()) return absl::OkStatus();
  const Time start = Clock::now();
  Time next_log = start + kLongWait;
  Time next_poll = start + kPollInterval;
  uint64_t probe = 0;
  Time probe_deadline;
  const auto interrupted = [this] {
    MutexUnlock unlock(mutex_);
    return connection_->Interrupted();
  };
  while (true) {
    TellOfNoBulk();
    if (done()) {
      // An interrupt that came during the wait must end it before its result is used.
      if (interrupted()) return absl::CancelledError("interrupted");
      if (done()) return absl::OkStatus();
    }
    if (!failure_.ok()) return failure_;
    const Time now = Clock::now();
    const Time due = std::min(deadline, next_log);
    if (now >= due && probe == 0) {
      probe = WantProbe();
      probe_deadline = now + kProbePatience;
      driver_.Wake();
    }
    if (probe != 0 &&
        (probe_answered_ >= probe || now >= probe_deadline || link_ != Link::kConnected)) {
      const std::string message = absl::StrFormat(
          "%s on channel %s %s %.3g s: %s", what, Quote(channel_name_),
          now >= deadline ? "timed out after" : "has waited", Seconds(now - start), Explain(cause));
      if (now >= deadline) return absl::DeadlineExceededError(message);
      probe = 0;
      next_log = now + std::min(now - start, kMaxLogInterval);
      MutexUnlock unlock(mutex_);
      connection_->Log(message);
    } else if (now >= next_poll) {
      next_poll = now + kPollInterval;
      if (interrupted()) return absl::CancelledError("interrupted");
    } else {
      changed_.WaitUntil(mutex_, std::min(next_poll, probe != 0 ? probe_deadline : due));
    }
  }
}

absl::Status ChannelStream::AwaitDaemon(absl::string_view what, Time deadline,
                                        absl::FunctionRef<bool()> done) {
  return Await(what, deadline, done, [this] { return NoAnswer(); });
}

absl::Status ChannelStream::AwaitLeave(Time deadline, absl::FunctionRef<bool()> done,
                                       absl::FunctionRef<std::string()> cause) {
  Time next_look = Clock::now() + kPollInterval / 2;
  bool silent = false;
  const auto done_or_silent = [&] {
    mutex_.AssertHeld();
    if (!done() && !silent && Clock::now() >= next_look) {
      MutexUnlock unlock(mutex_);
      silent = driver_.DaemonIsSilent();
      next_look = Clock::now() + std::chrono::seconds(1);
    }
    return silent || done();
  };
  HEADRACE_RETURN_IF_ERROR(Await("closing", deadline, done_or_silent, cause));
  if (done()) return absl::OkStatus();
  return absl::DeadlineExceededError(
      absl::StrCat("closing on channel ", Quote(channel_name_), " timed out: ", NoAnswer()));
}

void ChannelStream::NotifyUnlocked() {
  MutexUnlock unlock(mutex_);
  changed_.NotifyAll();
}

void ChannelStream::WakeUnlocked() {
  MutexUnlock unlock(mutex_);
  driver_.Wake();
}

void ChannelStream::Shut(const absl::Status& status) {
  failure_.Update(status);
  changed_.NotifyAll();
  MutexUnlock unlock(mutex_);
  driver_.Stop();
}

absl::StatusOr<OutgoingMessage> ChannelStream::Attach() {
  HEADRACE_ASSIGN_OR_RETURN(const v1::GetStatusResponse daemon, driver_.GetStatus());
  socket_folder_.clear();
  if (transport_ != Transport::kGrpc) {
    const absl::StatusOr<std::filesystem::path> folder = FindSocketFolder(daemon);
    if (folder.ok()) {
      socket_folder_ = *folder;
    } else if (transport_ == Transport::kSharedMemory) {
      // A daemon that has died since it answered is not out of reach, and may be waited for.
      HEADRACE_ASSIGN_OR_RETURN(const v1::GetStatusResponse again, driver_.GetStatus());
      MutexLock lock(mutex_);
      // Nor is one that was within reach before.
      const bool may_pass = again.instance_id() != daemon.instance_id() || link_ == Link::kLost;
      return may_pass ? absl::UnavailableError(folder.status().message()) : folder.status();
    }
  }
  bulk_connections_ = static_cast<int>(
      std::min<int64_t>(socket_folder_.empty() ? connection_->options().connections.value_or(1) : 0,
                        daemon.max_bulk_connections()));
  MutexLock lock(mutex_);
  shared_memory_ = !socket_folder_.empty();
  return ComposeAttach();
}

std::optional<Duration> ChannelStream::Disconnected(const absl::Status& status) {
  MutexLock lock(mutex_);
  const Time now = Clock::now();
  if (link_.MoveIf(Link::kConnected, Link::kLost)) lost_at_ = now;
  ++connection_number_;
  probe_sent_ = probe_answered_ = probe_wanted_;
  OnDisconnect();
  changed_.NotifyAll();
  if (status.ok() || driver_.stopping()) {
    failure_.Update(ChannelClosed("the stream to channel ", Quote(channel_name_), " has ended"));
  } else if (link_ == Link::kAttaching || !IsConnectionError(status)) {
    failure_.Update(status);
  }
  if (!failure_.ok()) return std::nullopt;

  lost_because_ = std::string(status.message());
  const Duration absence = now - lost_at_;
  if (absl::FromChrono(absence) >= connection_->options().reconnect_timeout) {
    failure_ = absl::UnavailableError(absl::StrFormat(
        "gave up on channel %s after trying for %.3g s to reach the daemon at %s again: %s",
        Quote(channel_name_), Seconds(absence), connection_->address(), lost_because_));
    return std::nullopt;
  }
  return std::clamp(absence / 2, kMinBackoff, kMaxBackoff);
}

absl::Status ChannelStream::Redeem(const v1::ArenaOffer& offer) {
  absl::StatusOr<Descriptor> arena = FetchArena(socket_folder_, offer);
  const absl::Status status =
      arena.ok() ? MapArena(*std::move(arena), offer.size_bytes()) : arena.status();
  if (status.ok() || absl::IsUnavailable(status) || transport_ != Transport::kAuto) return status;
  transport_ = Transport::kGrpc;
  MutexLock lock(mutex_);
  shared_memory_ = false;
  return absl::UnavailableError(status.message());
}

std::string ChannelStream::Explain(absl::FunctionRef<std::string()> cause) {
  if (link_ == Link::kLost) {
    return absl::StrFormat("the connection to the daemon was lost %.3g s ago; reconnecting: %s",
                           Seconds(Clock::now() - lost_at_), lost_because_);
  }
  if (probe_answered_ >= probe_wanted_) return cause();
  return absl::StrFormat("the daemon is slow to answer. As of %.3g s ago, %s",
                         Seconds(Clock::now() - channel_time_), cause());
}

}  // namespace headrace
