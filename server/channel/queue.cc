#include "server/channel/queue.h"

#include <algorithm>

#include "core/base/names.h"
#include "core/base/status.h"
#include "server/channel/options.h"

namespace headrace::server {

Queue::Queue(const v1::ChannelOptions& options, uint32_t earlier_ranks)
    : options_(options), roster_(options_), next_{options.start_epoch(), 0} {
  origin_.set_summary(Summarise(BeginningOf("", options)));
  origin_.set_earlier_ranks(earlier_ranks);
  next_.CopyTo(origin_.mutable_position());
  settled_.progress.position = next_;
  for (const std::string& name : options.groups()) {
    groups_.emplace_back(name, options.ranks() * ReplicasOf(options), next_);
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
  const stored::Producer& record = *roster_.Find(producer_id);
  const uint32_t epoch = record.epoch();
  if (record.finished()) return ChannelClosed("producer ", Quote(record.id()), " has finished");
  if (turns() != nullptr && record.total_ranks() != roster_.total_ranks()) {
    return FailedPrecondition("its producers deal whole rounds to several hosts, so producer ",
                              Quote(record.id()), " must do so too");
  }
  if (epoch < next_.epoch) {
    return FailedPrecondition("other producers have already ended epoch ", epoch,
                              ". The channel has producers=", options_.producers(),
                              "; set that to the number that push at once");
  }
  return epoch == next_.epoch;
}

void Queue::Sweep(const std::function<void(const stored::GroupProgress&)>& report) {
  for (size_t i = 0; i < groups_.size(); ++i) {
    const std::vector<Position> settled = groups_[i].ledger().TakeSettled();
    for (const Position position : settled) {
      Round& round = *rounds_.Find(position);
      if (--round.waiting_groups > 0) continue;
      if (const Position first = rounds_.first(); position != first) {
        if (!overtaken_ || overtaken_->position != first) overtaken_ = ProgressAt(first);
      } else if (round.after.progress.position < settled_.progress.position) {
        overtaken_ = round.after.progress;
      }
      Forget(round);
      rounds_.Erase(position);
    }
    if (!report) continue;
    const std::pair now(groups_[i].ledger().Passed(), groups_[i].stopped());
    if (std::exchange(reported_[i], now) == now && settled.empty()) continue;
    stored::GroupProgress progress = ProgressOf(i);
    for (const Position position : settled) position.CopyTo(progress.add_settled());
    report(progress);
  }
  if (!AllStopped()) return;
  stored_ -= std::exchange(filling_, {}).amount + turns_.staged();
  turns_.TakeAll();
}

const QueuedBatch& Queue::BatchAt(Position position, uint32_t rank, bool* padding) const {
  const auto& batches = rounds_.Find(position)->batches;
  *padding = rank >= batches.size();
  return batches[rank % batches.size()];
}

bool Queue::FullBecauseOf(Amount held, uint64_t bytes, Amount capacity) const {
  // The round being filled cannot be handed out until it is whole.
  const Amount needed = {options_.ranks(), filling_.amount.bytes + bytes};
  return !ended_ && held.batches > 0 && !capacity.Covers(held + needed);
}

bool Queue::Stalled() { return rounds_.empty() || std::ranges::any_of(groups_, &Group::HeldUp); }

void Queue::ForEachBatch(absl::FunctionRef<void(QueuedBatch&)> visit) {
  rounds_.ForEach([&](Position, Round& round) {
    for (QueuedBatch& batch : round.batches) visit(batch);
  });
  for (QueuedBatch& batch : filling_.batches) visit(batch);
  turns_.ForEach([&](StagedBatch& staged) { visit(staged.batch); });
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
  channel->set_origin(origin_.summary());
  *channel->mutable_origin_position() = origin_.position();
  if (origin_.has_hosts()) *channel->mutable_hosts() = origin_.hosts();
  channel->set_loads(origin_.loads());
  channel->set_rewinds(origin_.rewinds());
  channel->set_begun(pushed_since_origin() || next_.epoch > origin_.position().epoch());
  roster_.Describe(next_.epoch, channel);
  if (!open()) channel->clear_absent_producers();
  if (turns() != nullptr) DescribeShares(channel);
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

void Queue::DescribeShares(v1::Channel* channel) const {
  if (const Turns::Taker* due = turns_.due()) channel->set_awaited_producer(due->id);
  double weights = 0;
  uint64_t batches = 0;
  marks_.ForEach([&](uint32_t, const Mark& mark) {
    v1::ProducerShare& share = *channel->add_shares();
    share.set_producer_id(mark.source->id);
    share.set_wanted(options_.weights().empty() ? 1 : WeightOf(options_, mark.source->id));
    share.set_batches(mark.total);
    weights += share.wanted();
    batches += mark.total;
  });
  std::ranges::sort(*channel->mutable_shares(), {}, &v1::ProducerShare::producer_id);
  for (v1::ProducerShare& share : *channel->mutable_shares()) {
    share.set_wanted(share.wanted() / weights);
    if (batches > 0) share.set_achieved(static_cast<double>(share.batches()) / batches);
  }
}

void Queue::Forget(Round& round) {
  stored_ -= round.amount;
  if (round.after.progress.position > settled_.progress.position) settled_ = std::move(round.after);
}

bool Queue::AllStopped() const {
  return std::all_of(groups_.begin(), groups_.end(), std::mem_fn(&Group::stopped));
}

}  // namespace headrace::server
