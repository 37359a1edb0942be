// How a Queue makes rounds and epochs of what its producers send.

#include <algorithm>

#include "server/channel/options.h"
#include "server/channel/queue.h"

namespace headrace::server {

void Queue::Accept(const std::string& producer_id, uint64_t bytes,
                   std::shared_ptr<const Payload> payload, BatchExtras extras) {
  StagedBatch staged = roster_.CountBatch(producer_id, std::move(extras));
  staged.batch.sequence = accepted_.batches;
  staged.batch.bytes = bytes;
  staged.batch.payload = std::move(payload);
  accepted_ += {1, bytes};
  stored_ += {1, bytes};
  if (turns() == nullptr) return Deal(std::move(staged));
  turns_.Stage(std::move(staged));
  TakeTurns(/*ending=*/false);
}

void Queue::PutProducer(stored::Producer record) {
  const std::string id = record.id();
  const stored::Producer* known = roster_.Find(id);
  const bool attaches = known == nullptr || known->token() != record.token();
  for (const stored::Producer* earlier : {known, roster_.Find(record.replaces())}) {
    const bool succeeded = attaches && earlier != nullptr && earlier->pushed();
    if (succeeded && !earlier->left_cleanly() && !earlier->finished()) origin_.set_disturbed(true);
  }
  if (attaches && record.has_hosts()) *origin_.mutable_hosts() = record.hosts();
  record.clear_hosts();
  roster_.Put(std::move(record), next_.epoch);
  if (turns() == nullptr) {
    MarkEnded(roster_.entries().at(id));
  } else if (attaches) {
    ArrangeTurns();
  }
  CloseEpochs();
}

void Queue::Abort(std::string reason) {
  if (ended_) return;
  CloseRemainder();
  ended_ = true;
  abort_reason_ = std::move(reason);
}

void Queue::AddToRound(Round& round, QueuedBatch batch) {
  round.amount += {1, batch.bytes};
  round.batches.push_back(std::move(batch));
}

void Queue::Deal(StagedBatch staged) {
  if (staged.ends_turn) {
    const Mark* before = turns() != nullptr ? marks_.Find(staged.slot) : nullptr;
    marks_.Set(staged.slot, {staged.batch.source, staged.count, staged.total,
                             before != nullptr ? before->turns + 1 : 0});
  }
  AddToRound(filling_, std::move(staged.batch));
  const bool dealt_whole = staged.ends_turn && roster_.total_ranks() > 0 && turns() != nullptr;
  if (filling_.batches.size() == options_.ranks() || dealt_whole) CloseRound();
}

// Nobody has a turn until every place is taken, as an id that comes later may be due first.
void Queue::ArrangeTurns() {
  std::vector<Turns::Taker> takers;
  for (const auto& [id, entry] : roster_.entries()) {
    if (!roster_.HasTurns(entry.record)) continue;
    takers.push_back({id, entry.record.slot(), WeightOf(options_, id)});
    if (takers.back().weight == 0) takers.back().weight = 1;
  }
  if (takers.size() < options_.producers()) takers.clear();
  for (Turns::Taker& taker : takers) {
    const Mark* mark = marks_.Find(taker.slot);
    if (mark != nullptr && mark->source->id == taker.id) {
      taker.turns = mark->turns;
    } else {
      marks_.Set(taker.slot, {std::make_shared<Mark::Source>(taker.id)});
    }
  }
  turns_.Arrange(std::move(takers));
}

void Queue::TakeTurns(bool ending) {
  while (const Turns::Taker* due = turns_.due()) {
    if (std::optional<StagedBatch> staged = turns_.TakeDue()) {
      Deal(*std::move(staged));
      continue;
    }
    if (const Roster::Entry* entry = roster_.FindEntry(due->id)) {
      const stored::Producer& record = entry->record;
      if (!ending && !record.finished() && record.epoch() <= next_.epoch) return;
      // Only now, so that all hosts of a job have it in the same round.
      MarkEnded(*entry);
    }
    turns_.PassOver();
  }
}

void Queue::MarkEnded(const Roster::Entry& entry) {
  const Mark* mark = marks_.Find(entry.record.slot());
  if (entry.record.epoch() <= next_.epoch || mark == nullptr || mark->ended ||
      mark->source->id != entry.record.id()) {
    return;
  }
  Mark ended = *mark;
  ended.ended = true;
  // By content: a recovery gives the roster and the marks a copy each.
  const auto& state = entry.source->state;
  if (state && !(mark->source->state && *state == *mark->source->state)) {
    ended.source = std::make_shared<Mark::Source>(mark->source->id, mark->source->note,
                                                  entry.source->state, mark->count);
  }
  marks_.Set(entry.record.slot(), std::move(ended));
}

void Queue::Offer(Position position, Round& round, Group& group) {
  ++round.waiting_groups;
  const bool uneven = options_.remainder() == v1::REMAINDER_KEEP;
  group.AddRound(position, uneven ? round.batches.size() * ReplicasOf(options_) : group.lanes(),
                 round.amount);
}

void Queue::CloseRound() {
  Round round = std::exchange(filling_, {});
  round.after.progress = {next_.NextRound(), marks_,
                          /*known=*/!origin_.mixed() || !roster_.fixed()};
  for (Group& group : groups_) {
    if (!group.stopped()) Offer(next_, round, group);
  }
  if (round.waiting_groups > 0) {
    rounds_.Append(next_, std::move(round));
  } else {
    Forget(round);
  }
  next_ = next_.NextRound();
}

void Queue::CloseRemainder() {
  TakeTurns(/*ending=*/true);
  for (StagedBatch& staged : turns_.TakeAll()) Deal(std::move(staged));
  if (filling_.batches.empty()) return;
  if (options_.remainder() != v1::REMAINDER_DROP) return CloseRound();
  if (!first_drop_) first_drop_ = {next_.epoch, filling_.batches.size()};
  dropped_ += filling_.batches.size();
  stored_ -= std::exchange(filling_, {}).amount;
}

void Queue::CloseEpochs() {
  while (!ended_) {
    TakeTurns(/*ending=*/false);
    const Roster::Verdict verdict = roster_.Judge(next_.epoch);
    if (verdict == Roster::Verdict::kOpen) return;
    CloseRemainder();
    ended_ = verdict == Roster::Verdict::kDataEnded;
    if (ended_) return;

    // The roster also has what came with dropped batches and with the ending. Its notes may already
    // be those of the next epoch, on some hosts and not on others.
    marks_ = marks_.Restarted();
    for (const auto& [id, entry] : roster_.entries()) {
      const Mark* mark = marks_.Find(entry.record.slot());
      const bool marked = mark != nullptr && mark->source->id == id;
      if (entry.record.replaced() || (!marked && !entry.source->state)) continue;
      marks_.Set(entry.record.slot(),
                 {.source = std::make_shared<Mark::Source>(id, marked ? mark->source->note : "",
                                                           entry.source->state),
                  .total = entry.record.dealt().total()});
    }
    // Epochs that have no round all begin with the same, since a rank may have been told of those.
    if (Milestone& last = LastMilestone(); !last.next_epoch) last.next_epoch = marks_;
    next_ = next_.NextEpoch();
    if (turns() != nullptr) ArrangeTurns();
  }
}

Queue::Milestone& Queue::LastMilestone() {
  const auto [last, round] = rounds_.Before(next_);
  return round != nullptr && last >= settled_.progress.position ? rounds_.Find(last)->after
                                                                : settled_;
}

}  // namespace headrace::server
