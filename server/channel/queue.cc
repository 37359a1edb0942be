#include "server/channel/queue.h"

#include <algorithm>

#include "core/base/status.h"

namespace headrace::server {

Queue::Queue(const v1::ChannelOptions& options)
    : options_(options), roster_(options.producers()), next_{options.start_epoch(), 0} {
  for (const std::string& name : options.groups()) {
    groups_.emplace_back(name, options.ranks(), next_);
    reported_.emplace_back(next_, false);
  }
}

absl::Status Queue::CheckOpen() const {
  if (abort_reason_) return ChannelClosed("a producer aborted it: ", *abort_reason_);
  if (AllStopped()) return ChannelClosed("its consumers have stopped");
  if (ended_) {
    return ChannelClosed("its data has ended, since ", options_.producers(), " of ",
                         options_.producers(), " producers have finished");
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Queue::MayPush(const std::string& producer_id) const {
  HEADRACE_RETURN_IF_ERROR(CheckOpen());
  const uint32_t epoch = roster_.Find(producer_id)->epoch();
  if (epoch < next_.epoch) {
    return FailedPrecondition("other producers have already ended epoch ", epoch,
                              ". The channel has producers=", options_.producers(),
                              "; set that to the number that push at once");
  }
  return epoch == next_.epoch;
}

void Queue::Accept(const std::string& producer_id, uint64_t bytes,
                   std::shared_ptr<const Payload> payload) {
  roster_.CountBatch(producer_id);
  AddToRound(filling_, {accepted_.batches, bytes, std::move(payload)});
  accepted_ += {1, bytes};
  if (filling_.batches.size() == options_.ranks()) CloseRound();
}

void Queue::PutProducer(stored::Producer record) {
  roster_.Put(std::move(record), next_.epoch);
  while (!ended_) {
    const Roster::Verdict verdict = roster_.Judge(next_.epoch);
    if (verdict == Roster::Verdict::kOpen) break;
    CloseRemainder();
    if (verdict == Roster::Verdict::kEpochEnded) {
      next_ = next_.NextEpoch();
    } else {
      ended_ = true;
    }
  }
}

void Queue::Abort(std::string reason) {
  if (ended_) return;
  CloseRemainder();
  ended_ = true;
  abort_reason_ = std::move(reason);
}

void Queue::Sweep(const std::function<void(const stored::GroupProgress&)>& report) {
  for (size_t i = 0; i < groups_.size(); ++i) {
    const std::vector<Position> settled = groups_[i].ledger().TakeSettled();
    for (const Position position : settled) {
      const auto round = rounds_.find(position);
      if (--round->second.waiting_groups > 0) continue;
      stored_ -= round->second.amount;
      rounds_.erase(round);
    }
    if (!report) continue;
    const std::pair now(groups_[i].ledger().Passed(), groups_[i].stopped());
    if (std::exchange(reported_[i], now) == now && settled.empty()) continue;
    stored::GroupProgress progress = ProgressOf(i);
    for (const Position position : settled) position.CopyTo(progress.add_settled());
    report(progress);
  }
  if (AllStopped()) stored_ -= std::exchange(filling_, {}).amount;
}

const QueuedBatch& Queue::BatchAt(Position position, uint32_t rank, bool* padding) const {
  const auto& batches = rounds_.at(position).batches;
  *padding = rank >= batches.size();
  return batches[rank % batches.size()];
}

bool Queue::FullBecauseOf(const Reader& reader, uint64_t bytes) const {
  const Amount capacity = {options_.capacity(), options_.capacity_bytes()};
  // The round being filled cannot be handed out until it is whole.
  const Amount needed = {options_.ranks(), filling_.amount.bytes + bytes};
  return !ended_ && reader.held.batches > 0 && !capacity.Covers(reader.held + needed);
}

void Queue::ForEachBatch(absl::FunctionRef<void(QueuedBatch&)> visit) {
  for (auto& [position, round] : rounds_) {
    for (QueuedBatch& batch : round.batches) visit(batch);
  }
  for (QueuedBatch& batch : filling_.batches) visit(batch);
}

void Queue::Describe(v1::Channel* channel) const {
  *channel->mutable_options() = options_;
  channel->set_state(abort_reason_  ? v1::CHANNEL_STATE_ABORTED
                     : AllStopped() ? v1::CHANNEL_STATE_STOPPED
                     : ended_       ? v1::CHANNEL_STATE_FINISHED
                                    : v1::CHANNEL_STATE_OPEN);
  channel->set_state_detail(abort_reason_.value_or(""));
  channel->set_exhausted(exhausted());
  channel->set_epoch(next_.epoch);
  channel->set_depth(stored_.batches);
  channel->set_depth_bytes(stored_.bytes);
  channel->set_accepted_batches(accepted_.batches);
  channel->set_accepted_bytes(accepted_.bytes);
  channel->set_dropped_batches(dropped_);
  channel->set_total_ranks(roster_.total_ranks());
  size_t most = 0;
  size_t least = rounds_.size();
  for (const Group& group : groups_) {
    const size_t unsettled = group.ledger().unsettled();
    v1::GroupInfo& info = *channel->add_groups();
    info.set_name(group.name());
    info.set_stopped(group.stopped());
    info.set_unacknowledged_rounds(unsettled);
    group.ledger().Floor().CopyTo(info.mutable_position());
    if (group.stopped()) continue;
    if (unsettled > most) channel->set_slowest_group(group.name());
    most = std::max(most, unsettled);
    least = std::min(least, unsettled);
  }
  if (most <= least) channel->clear_slowest_group();
}

void Queue::AddToRound(Round& round, QueuedBatch batch) {
  round.amount += {1, batch.bytes};
  stored_ += {1, batch.bytes};
  round.batches.push_back(std::move(batch));
}

void Queue::Offer(Position position, Round& round, Group& group) {
  ++round.waiting_groups;
  const bool uneven = options_.remainder() == v1::REMAINDER_KEEP;
  group.ledger().AddRound(position, uneven ? round.batches.size() : options_.ranks(), round.amount);
}

void Queue::CloseRound() {
  Round round = std::exchange(filling_, {});
  for (Group& group : groups_) {
    if (!group.stopped()) Offer(next_, round, group);
  }
  if (round.waiting_groups > 0) {
    rounds_.emplace(next_, std::move(round));
  } else {
    stored_ -= round.amount;
  }
  next_ = next_.NextRound();
}

void Queue::CloseRemainder() {
  if (filling_.batches.empty()) return;
  if (options_.remainder() != v1::REMAINDER_DROP) return CloseRound();
  dropped_ += filling_.batches.size();
  stored_ -= std::exchange(filling_, {}).amount;
}

bool Queue::AllStopped() const {
  return std::all_of(groups_.begin(), groups_.end(), std::mem_fn(&Group::stopped));
}

}  // namespace headrace::server
