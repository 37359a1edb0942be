// Saves and restores a Queue.

#include "server/channel/queue.h"

namespace headrace::server {

stored::Checkpoint Queue::Save() const {
  stored::Checkpoint checkpoint;
  *checkpoint.mutable_options() = options_;
  for (const auto& [id, record] : roster_.records()) *checkpoint.add_producers() = record;
  if (abort_reason_) checkpoint.set_abort_reason(*abort_reason_);
  checkpoint.set_ended(ended_);
  checkpoint.set_accepted_batches(accepted_.batches);
  checkpoint.set_accepted_bytes(accepted_.bytes);
  checkpoint.set_dropped_batches(dropped_);
  for (size_t i = 0; i < groups_.size(); ++i) *checkpoint.add_groups() = ProgressOf(i);

  const auto save = [&](Position position, const Round& round, stored::Round* saved) {
    position.CopyTo(saved->mutable_position());
    for (const QueuedBatch& batch : round.batches) {
      stored::Batch& entry = *saved->add_batches();
      entry.set_sequence(batch.sequence);
      entry.set_charged_bytes(batch.bytes);
    }
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (groups_[i].ledger().Awaits(position)) saved->add_waiting_groups(i);
    }
  };
  for (const auto& [position, round] : rounds_) save(position, round, checkpoint.add_rounds());
  save(next_, filling_, checkpoint.mutable_next_round());
  return checkpoint;
}

void Queue::Replay(const stored::Event& event) {
  if (event.has_checkpoint()) Restore(event.checkpoint());
  if (event.has_producer()) PutProducer(event.producer());
  if (event.has_accepted()) {
    Accept(event.accepted().producer_id(), event.accepted().batch().charged_bytes(), nullptr);
  }
  if (event.has_aborted()) Abort(event.aborted());
  if (event.has_progress()) Restore(event.progress());
  Sweep();
}

stored::GroupProgress Queue::ProgressOf(size_t group) const {
  stored::GroupProgress progress;
  progress.set_group(group);
  progress.set_stopped(groups_[group].stopped());
  groups_[group].ledger().Passed().CopyTo(progress.mutable_passed());
  return progress;
}

void Queue::Restore(const stored::Checkpoint& checkpoint) {
  next_ = Position::From(checkpoint.next_round().position());
  for (const stored::Producer& record : checkpoint.producers()) roster_.Put(record, next_.epoch);
  if (checkpoint.has_abort_reason()) abort_reason_ = checkpoint.abort_reason();
  ended_ = checkpoint.ended();
  accepted_ = {checkpoint.accepted_batches(), checkpoint.accepted_bytes()};
  dropped_ = checkpoint.dropped_batches();

  const auto fill = [&](const stored::Round& saved, Round& round) {
    for (const stored::Batch& batch : saved.batches()) {
      AddToRound(round, {batch.sequence(), batch.charged_bytes()});
    }
  };
  for (const stored::Round& saved : checkpoint.rounds()) {
    const Position position = Position::From(saved.position());
    Round& round = rounds_[position];
    fill(saved, round);
    for (const uint32_t group : saved.waiting_groups()) Offer(position, round, groups_[group]);
  }
  fill(checkpoint.next_round(), filling_);
  // Last, since a round that is added behind a group's position counts as skipped.
  for (const stored::GroupProgress& progress : checkpoint.groups()) Restore(progress);
}

void Queue::Restore(const stored::GroupProgress& progress) {
  Group& group = groups_[progress.group()];
  for (const v1::Position& position : progress.settled()) {
    group.ledger().Settle(Position::From(position));
  }
  for (uint32_t rank = 0; rank < options_.ranks(); ++rank) {
    group.ledger().Pass(rank, Position::From(progress.passed()));
  }
  if (progress.stopped()) group.Stop();
}

}  // namespace headrace::server
