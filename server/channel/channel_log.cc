// How a durable Channel is written to its log, and rebuilt from it.

#include <glog/logging.h>

#include "absl/container/flat_hash_map.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "server/channel/channel.h"
#include "server/channel/options.h"

namespace headrace::server {
namespace {

// A writer with nothing to do ends after this, or tries again to write a log that has lapsed.
constexpr Duration kWriterPatience = std::chrono::seconds(1);
// Beyond a full channel. Only clients that wait for no confirmation can get this far ahead.
constexpr uint64_t kSpareBacklogBytes = 64 * kMiB;

}  // namespace

absl::StatusOr<std::shared_ptr<Channel>> Channel::Create(std::string name,
                                                         const v1::ChannelOptions& options,
                                                         Storage storage, Headroom& headroom,
                                                         uint32_t earlier_ranks) {
  std::shared_ptr<Channel> channel(
      new Channel(std::move(name), RandomHex(8), options, headroom, earlier_ranks));
  MutexLock lock(channel->mutex);
  HEADRACE_RETURN_IF_ERROR(channel->OpenArena());
  if (!options.durable()) return channel;

  // Nobody else can want the mutex yet.
  channel->spawn_ = std::move(storage.spawn);
  channel->files_ = std::make_unique<LogFiles>(storage.folder);
  HEADRACE_RETURN_IF_ERROR(channel->files_->Create(Syncs(options)));
  channel->log_.Open(storage.folder, {});
  channel->Checkpoint();
  HEADRACE_RETURN_IF_ERROR(channel->files_->Write(channel->log_.Take()).failure);
  channel->log_.Store(channel->log_.last_ticket());
  return channel;
}

absl::StatusOr<std::shared_ptr<Channel>> Channel::Recover(std::string name, Storage storage,
                                                          Headroom& headroom,
                                                          uint64_t memory_limit_bytes) {
  auto files = std::make_unique<LogFiles>(storage.folder);
  HEADRACE_ASSIGN_OR_RETURN(std::vector<LogFiles::Segment> segments, files->Read());
  if (segments.empty()) return nullptr;
  v1::ChannelOptions options = *CompleteOptions(segments.back().options);
  if (options.max_capacity_bytes() > 0) options.set_max_capacity_bytes(memory_limit_bytes);
  std::shared_ptr<Channel> channel(new Channel(std::move(name), segments.back().incarnation_id,
                                               options, headroom, /*earlier_ranks=*/0));
  channel->spawn_ = std::move(storage.spawn);
  channel->files_ = std::move(files);
  MutexLock lock(channel->mutex);
  HEADRACE_RETURN_IF_ERROR(channel->Restore(storage.folder, segments));
  segments.clear();
  channel->Settle();
  return channel;
}

absl::Status Channel::Restore(const std::filesystem::path& folder,
                              const std::vector<LogFiles::Segment>& segments) {
  queue_.emplace(options_);
  HEADRACE_RETURN_IF_ERROR(segments.back().ForEachRecord([&](const LogRecord& record) {
    mutex.AssertHeld();
    queue_->Replay(record.event);
    return absl::OkStatus();
  }));
  // How far it had grown is not stored.
  uint64_t wanted_bytes = 0;
  queue_->ForEachBatch([&](const QueuedBatch& batch) {
    wanted_bytes = std::max(wanted_bytes, kRoundsOfRoom * options_.ranks() * batch.bytes);
  });
  if (const uint64_t most = options_.max_capacity_bytes(); most > 0)
    admission_.Resize(
        std::max({capacity().bytes, queue_->stored().bytes, std::min(wanted_bytes, most)}));
  if (!arena_) HEADRACE_RETURN_IF_ERROR(OpenArena());

  absl::flat_hash_map<uint64_t, QueuedBatch*> missing;
  queue_->ForEachBatch([&](QueuedBatch& batch) { missing[batch.sequence] = &batch; });
  HeaderCache headers;
  std::shared_ptr<const v1::BatchHeader> last;
  for (const LogFiles::Segment& segment : segments) {
    HEADRACE_RETURN_IF_ERROR(segment.ForEachRecord([&](const LogRecord& record) -> absl::Status {
      mutex.AssertHeld();
      const auto& [event, data] = record;
      if (!event.has_accepted()) return absl::OkStatus();
      const auto wanted = missing.extract(event.accepted().batch().sequence());
      if (!wanted) return absl::OkStatus();
      const v1::BatchHeader& header = event.accepted().header();
      HEADRACE_ASSIGN_OR_RETURN(auto block, Allocate(data.size()));
      std::copy(data.begin(), data.end(), block->data());
      const auto shared = headers.Share(header);
      const bool shares = std::exchange(last, shared) == shared;
      wanted.mapped()->payload = overhead_.Keep(
          {last, *LayOut(header), std::move(block), segment.pin, /*recovered=*/true, shares},
          event.accepted().state().size());
      return absl::OkStatus();
    }));
  }
  size_t lost = 0;
  queue_->ForEachBatch([&](QueuedBatch& batch) { lost += batch.payload == nullptr; });
  if (lost > 0) {
    return absl::DataLossError(
        absl::StrCat(folder.string(), ": ", lost, " unacknowledged batches are missing"));
  }
  log_.Open(folder, segments);
  return absl::OkStatus();
}

void Channel::Checkpoint() {
  queue_->Sweep();
  stored::Checkpoint checkpoint = queue_->Save();
  checkpoint.set_incarnation_id(incarnation_id_);
  log_.Checkpoint(std::move(checkpoint));
}

absl::Status Channel::Record(stored::Event event, const Payload* payload) {
  if (!log_.open()) return absl::OkStatus();
  const uint64_t full = capacity().bytes + std::min(options_.capacity() * kFreeOverheadBytes,
                                                    overhead_.most_header_bytes());
  if (log_.backlog_bytes() > full + kSpareBacklogBytes) {
    return absl::UnavailableError(absl::StrCat(
        FormatBytes(log_.backlog_bytes()), " wait for the disk under ", log_.folder().string()));
  }
  if (log_.WantsCheckpoint(/*channel_is_empty=*/false)) Checkpoint();
  if (payload == nullptr) {
    log_.Append(std::move(event));
  } else {
    log_.Append(std::move(event), {payload->block->data(), payload->layout.footprint_bytes},
                payload->block);
  }
  return absl::OkStatus();
}

void Channel::Sweep() {
  if (!log_.open()) return queue_->Sweep();
  std::vector<stored::Event> stops;
  queue_->Sweep([&](const stored::GroupProgress& progress) {
    mutex.AssertHeld();
    stored::Event event;
    *event.mutable_progress() = progress;
    if (log_.appendable()) {
      log_.Append(std::move(event));
    } else if (log_.lapsed() && progress.stopped()) {
      event.mutable_progress()->clear_settled();
      stops.push_back(std::move(event));
    }
  });
  // A group that came back would fill the channel, so its stop cannot wait for the next checkpoint.
  if (!stops.empty()) Checkpoint();
  for (stored::Event& stop : stops) log_.Append(std::move(stop));
  if (!log_.lapsed() && log_.WantsCheckpoint(queue_->stored().batches == 0)) Checkpoint();
  log_.Trim();
  if (log_.has_steps()) WakeWriter();
}

void Channel::WakeWriter() {
  if (has_writer_) return writer_changed_.NotifyAll();
  if (!log_.has_steps()) return;
  has_writer_ = spawn_([self = shared_from_this()] { self->RunWriter(); });
  LOG_IF_EVERY_N(ERROR, !has_writer_, 1000)
      << "Channel " << name_ << " waits for a thread to write its log; raise ulimit -u";
}

void Channel::RunWriter() {
  MutexLock lock(mutex);
  for (Time idle_until = Clock::now() + kWriterPatience; log_.has_steps() || log_.open();) {
    if (log_.has_steps()) {
      WriteSteps();
      idle_until = Clock::now() + kWriterPatience;
    } else if (Clock::now() < idle_until) {
      writer_changed_.WaitUntil(mutex, idle_until);
    } else if (log_.lapsed()) {
      Checkpoint();
    } else {
      break;
    }
  }
  has_writer_ = false;
}

void Channel::WriteSteps() {
  std::vector<LogStep> steps = log_.Take();
  LogFiles::Outcome outcome;
  writing_since_ = Clock::now();
  {
    MutexUnlock unlock(mutex);
    outcome = files_->Write(steps);
  }
  if (outcome.stored > 0) log_.Store(steps[outcome.stored - 1].ticket);
  bool carries_on = true;
  if (!outcome.failure.ok()) {
    LOG_EVERY_T(ERROR, 10) << "Channel " << name_
                           << " cannot write its log: " << outcome.failure.message();
    const auto failed = std::span(steps).subspan(outcome.stored);
    AbandonBlocksOf(failed);
    carries_on = disowned_ || log_.Forgo(failed);
  }
  steps.clear();
  if (!carries_on) RollBack(outcome.failure);
  writing_since_.reset();
  writer_changed_.NotifyAll();
  outcome.failure.ok() ? FollowThrough(nullptr) : Settle();
}

// Nobody has heard of what is not stored, so to its clients this is a restart of the daemon. Only
// producers get the cause as their error, or they would send the same batch for ever.
void Channel::RollBack(const absl::Status& cause) {
  absl::StatusOr<std::vector<LogFiles::Segment>> segments;
  while (log_.open()) {
    {
      MutexUnlock unlock(mutex);
      segments = files_->Read();
    }
    // The files are sound if it only lacks a descriptor to read them.
    if (!absl::IsResourceExhausted(segments.status())) break;
    writer_changed_.WaitUntil(mutex, Clock::now() + kWriterPatience);
  }
  if (!log_.open()) return log_.Fail(cause);
  const auto damaged = [this](const absl::Status& why) {
    return absl::DataLossError(absl::StrCat(
        "the log of channel ", Quote(name_), " is damaged: ", why.message(),
        ". Restart the daemon to read it again, delete the channel, or create it with a new run"));
  };
  log_.Fail(segments.ok() ? Annotate(cause, "channel " + Quote(name_))
                          : damaged(segments.status()));
  for (Member* member : members()) member->End(cause);
  absl::Status status = segments.status();
  if (status.ok()) status = Restore(std::filesystem::path(log_.folder()), *segments);
  if (!status.ok()) Close(damaged(status));
}

void Channel::Disown() {
  disowned_ = true;
  log_.Abandon();
  WakeWriter();
}

bool Channel::AwaitWriter(Time deadline) {
  while (writing_since_ || log_.has_steps()) {
    if (Clock::now() >= deadline) return false;
    writer_changed_.WaitUntil(mutex, deadline);
  }
  return true;
}

}  // namespace headrace::server
