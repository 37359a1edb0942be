// What a producer's stream sends, and how the producer appears to others.

#include <algorithm>

#include "server/channel/push_session.h"

namespace headrace::server {
namespace {

// gRPC and striped links hold data before it reaches the arena. A channel's streams together may
// have them hold a quarter of the capacity, and each room for a whole message, unless the daemon's
// streams would then pass an eighth of its memory.
constexpr uint64_t kWholeMessageBytes = 4 * kMiB;
constexpr uint64_t kMinWindowBytes = 128 * kKiB;

// Enough ranges that a same-host producer seldom waits for the next.
constexpr uint64_t kSpareBytes = 8 * kMiB;
constexpr uint64_t kMinSpares = 2;
constexpr uint64_t kMaxSpares = 32;

}  // namespace

std::optional<OutgoingMessage> PushSession::Compose() {
  channel_.mutex.AssertHeld();
  if (!outcome_ && following_ && Over() && !channel_.queue().aborted()) {
    ended_ = true;
    Leave(absl::OkStatus(), "");
  }
  if (!outcome_) {
    const absl::Status status = Over() ? channel_.queue().CheckOpen() : JoinLine();
    if (!status.ok()) Fail(status);
  }
  if (!HasNews()) return std::nullopt;

  v1::PushResponse response;
  if (!outcome_) {
    if (const absl::Status status = AddCredit(response); !status.ok()) Fail(status);
  }
  if (!greeted_) {
    response.set_producer_id(id_);
    response.set_repeats_headers(true);
    *response.mutable_past() = std::exchange(past_, {});
  }
  response.set_wants_stack(std::exchange(stack_unasked_, false));
  if (record().total_ranks() > 0) *response.mutable_dealt() = record().dealt();
  if (std::exchange(rewind_untold_, false)) *response.mutable_channel() = channel_.Describe();
  AddCommonFields(response, ProbeAnswerable());
  told_.accepted = record().accepted();
  told_.epoch = record().epoch();
  told_.ended = ended_;
  told_.data_limit = std::max(told_.data_limit, consumed_bytes_ + DataWindow());
  response.set_accepted_batches(told_.accepted);
  response.set_accepted_in_epoch(record().accepted_in_epoch());
  response.set_epoch(told_.epoch);
  response.set_ended(told_.ended);
  response.set_data_limit_bytes(told_.data_limit);
  return OutgoingMessage{response.SerializeAsString()};
}

absl::Status PushSession::AddCredit(v1::PushResponse& response) {
  if (credit_ != Credit::kAnnounced) return absl::OkStatus();
  v1::PushResponse::Credit& credit = *response.mutable_credit();
  const size_t wanted = SparesWanted();
  while (spares_.size() < wanted) {
    const uint32_t arena_id = channel_.arena()->id();
    HEADRACE_ASSIGN_OR_RETURN(auto block,
                              channel_.Allocate(account_.batch_bytes + kFreeOverheadBytes));
    // A response's ranges all lie in one arena.
    const bool fresh_arena = channel_.arena()->id() != arena_id;
    if (fresh_arena) {
      spares_.resize(told_.spares);
      credit.clear_ranges();
    }
    v1::PushResponse::Range& range = *credit.add_ranges();
    range.set_offset_bytes(block->offset());
    range.set_size_bytes(block->size());
    spares_.push_back(std::move(block));
    if (fresh_arena) break;
  }
  told_.spares = spares_.size();
  told_.granted = account_.granted;
  told_.recall = account_.recalled;
  credit.set_turn(turn_);
  credit.set_batches(told_.granted.batches);
  credit.set_bytes(told_.granted.bytes);
  credit.set_recall(told_.recall);
  return absl::OkStatus();
}

size_t PushSession::SparesWanted() const {
  const uint64_t size = account_.batch_bytes;
  if (!shared_memory_ || credit_ != Credit::kAnnounced || account_.recalled ||
      size < kMinSharedBatchBytes)
    return 0;
  return std::min({account_.credit.batches, account_.credit.bytes / size,
                   std::clamp(kSpareBytes / size, kMinSpares, kMaxSpares)});
}

// A probe asks whether the channel is really full, which a pending recall leaves open.
bool PushSession::ProbeAnswerable() const {
  return probe_ != 0 && !(account_.in_line && channel_.admission().recalling());
}

bool PushSession::Over() const {
  const Queue& queue = channel_.queue();
  if (queue.open()) return false;
  return !record().finished() || queue.aborted() || (following_ && queue.exhausted());
}

bool PushSession::HasNews() const {
  if (!greeted_ || told_.accepted != record().accepted() || told_.epoch != record().epoch() ||
      told_.ended != ended_ || rewind_untold_ || stack_unasked_) {
    return true;
  }
  if (outcome_) return false;
  const bool credit_changed = credit_ == Credit::kAnnounced && (told_.granted != account_.granted ||
                                                                told_.recall != account_.recalled);
  return credit_changed || spares_.size() < SparesWanted() || ArenaChanged() || ProbeAnswerable() ||
         consumed_bytes_ + DataWindow() / 2 > told_.data_limit;
}

uint64_t PushSession::DataWindow() const {
  const uint64_t sharers = std::max<size_t>(channel_.admission().accounts(), 1);
  const uint64_t wanted = std::max(channel_.capacity().bytes / 4 / sharers, kWholeMessageBytes);
  const uint64_t all = TransitBytes(registry_.options().memory_limit_bytes);
  // A window cannot be taken back, so the first of a crowd must not get a large one for nothing.
  const uint64_t earned = std::max(consumed_bytes_, all / 256);
  const uint64_t share = all / std::max<uint64_t>(registry_.producers(), 1);
  return std::max(std::min({wanted, earned, share}), kMinWindowBytes);
}

void PushSession::WakeIfNeeded(bool acting) {
  channel_.mutex.AssertHeld();
  if (const int waiters = account_.in_line ? 1 : 0; waiters != blocked_.waiters())
    blocked_.SetWaiters(waiters, Clock::now());
  const bool can_digest = (credit_ == Credit::kPaused && account_.earmarked) ||
                          (crowded_out_ && !channel_.Crowded(account_.slot));
  const bool unparked = parked_ && record().epoch() <= channel_.queue().supply().open_epoch;
  if (can_digest || (!acting && (HasNews() || Over() || unparked))) WakeToCompose();
}

bool PushSession::Watchful() const {
  channel_.mutex.AssertHeld();
  return probe_ != 0 || crowded_out_;
}

bool PushSession::Waiting() const {
  channel_.mutex.AssertHeld();
  return account_.in_line || parked_ || crowded_out_;
}

bool PushSession::Busy() const {
  channel_.mutex.AssertHeld();
  return account_.earmarked || account_.uploading.batches > 0;
}

void PushSession::Describe(v1::Channel* channel) const {
  channel_.mutex.AssertHeld();
  v1::ProducerInfo& info = *channel->add_producers();
  info.set_producer_id(id_);
  info.set_epoch(record().epoch());
  info.set_accepted_batches(record().accepted());
  info.set_shared_memory(shared_memory_);
  info.set_blocked(Waiting());
  info.set_replaying(record().declaration().replaying());
  const Time now = Clock::now();
  info.set_blocked_seconds(Seconds(blocked_.Total(now)));
  if (process_.pid() != 0) *info.mutable_process() = process_;
  info.set_idle_seconds(Seconds(idle_.idle(now)));
  info.set_longest_idle_seconds(Seconds(idle_.longest()));
}

void PushSession::WantStack() {
  channel_.mutex.AssertHeld();
  if (process_.pid() == 0) return;
  stack_.reset();
  stack_unasked_ = true;
  WakeToCompose();
}

std::pair<std::string, std::optional<v1::Stack>> PushSession::stack() const {
  channel_.mutex.AssertHeld();
  return {id_, stack_};
}

}  // namespace headrace::server
