// What a consumer's stream sends, and how the consumer appears to others.

#include <glog/logging.h>

#include "core/wire/arena_message.h"
#include "server/channel/pop_session.h"

namespace headrace::server {

std::optional<OutgoingMessage> PopSession::Compose() {
  channel_.mutex.AssertHeld();
  if (Stranded()) {
    Fail(absl::DataLossError(
        absl::StrCat("its producers also feed ", Quote(lost_host_->address),
                     ", which has lost it, so the ranks ",
                     "there cannot go on. Start the job again, and load a state on all hosts")));
  }
  if (!HasNews()) return std::nullopt;
  SetIdle(false);
  ArenaMessage<v1::PopResponse> storage;
  v1::PopResponse& response = *storage;
  OutgoingMessage message;
  if (sending_.remaining() > 0) {
    sending_.Take(carriage_ == Carriage::kSocket ? kPushMessageBytes : ChunkBytes(), message.data);
  } else if (!outcome_ && start_) {
    AddStart(response);
  } else if (!outcome_) {
    AddDeliveries(response, message.data);
  }
  if (RecallDue()) {
    recalled_ = true;
    response.set_recall(true);
  }
  if (pins_arena_ && ArenaChanged()) channel_.arena()->KeepPages();
  if (!greeted_) {
    position_.CopyTo(response.mutable_position());
    response.set_tracks_state(tracks_state_);
    response.set_leftovers(std::exchange(leftovers_, {}));
  }
  if (refusal_) *response.mutable_refusal() = *std::exchange(refusal_, std::nullopt);
  // A probe asks whether anything is left to come, so it waits for the batch in hand.
  AddCommonFields(response, /*answer_probe=*/sending_.remaining() == 0 && !response.has_start() &&
                                (response.marks().empty() || !response.deliveries().empty()));
  told_ = CurrentStanding();
  response.set_turn(told_.turn);
  response.set_acknowledged(told_.acknowledged);
  response.set_full_of_own_batches(told_.full_of_own_batches);
  response.set_producer_blocked(told_.producer_blocked);
  response.set_shared(told_.shared);
  response.set_load_waiting(told_.load_waiting);
  response.set_roll_call(told_.roll_call);
  message.fields = response.SerializeAsString();
  if (!outcome_) channel_.Settle(this);
  return message;
}

void PopSession::AddStart(v1::PopResponse& response) {
  if (channel_.has_unaware()) return;
  int64_t budget = kMaxHeaderBytesPerMessage;
  if (!sent_marks_.CatchUp(start_->marks, *response.mutable_marks(), budget)) return;
  v1::PopResponse::Start& start = *response.mutable_start();
  start_->position.CopyTo(start.mutable_position());
  start.set_state_unknown(!start_->known);
  start.set_loads(channel_.queue().origin().loads());
  start.set_load(OwnLoad());
  start_.reset();
}

void PopSession::AddDeliveries(v1::PopResponse& response, std::vector<Piece>& data) {
  Queue& queue = channel_.queue();
  size_t data_bytes = 0;
  int64_t budget = kMaxHeaderBytesPerMessage;
  while (data_bytes < ChunkBytes() && budget > 0 && !recalled_) {
    const std::optional<Handout> next = group_->Peek(reader_, queue.supply());
    if (!next) return;
    const bool is_batch = next->kind == Handout::Kind::kBatch;
    Progress after;
    // With gaps it has no state, and would be sent what all the others' batches have changed.
    if (tracks_state_ && group_->HasGaps(reader_)) {
      after.known = false;
    } else if (tracks_state_ && next->kind != Handout::Kind::kEndOfData) {
      after = queue.ProgressAt(is_batch ? next->position.NextRound() : next->position.NextEpoch());
      // Large states go ahead, in messages of their own.
      if (!sent_marks_.CatchUp(after.marks, *response.mutable_marks(), budget) || budget <= 0)
        return;
    }
    const Handout handout = group_->Deal(reader_, *next);
    v1::Delivery& delivery = *response.add_deliveries();
    delivery.set_marks(response.marks_size());
    delivery.set_state_unknown(!after.known);
    if (!is_batch && reader_.lane == 0 && tracks_state_)
      delivery.set_dropped_batches(channel_.TakeDropToTell(handout.position.epoch));
    handout.position.CopyTo(delivery.mutable_position());
    if (is_batch) {
      AddBatch(handout, delivery);
      if (carriage_ == Carriage::kSocket && sending_.remaining() > kMaxJoinedBatchBytes) return;
      data_bytes += sending_.Take(ChunkBytes() - data_bytes, data);
    } else if (handout.kind == Handout::Kind::kEndOfEpoch) {
      delivery.set_end_of_epoch(true);
    } else if (queue.aborted() && !group_->stopped()) {
      delivery.set_aborted(queue.HearAbort());
    } else {
      delivery.set_end_of_data(true);
    }
    budget -= static_cast<int64_t>(delivery.ByteSizeLong());
  }
}

void PopSession::AddBatch(const Handout& handout, v1::Delivery& delivery) {
  bool padding = false;
  const QueuedBatch& batch = channel_.queue().BatchAt(
      handout.position, reader_.lane / channel_.options().replicas(), &padding);
  const Payload& payload = *batch.payload;
  v1::BatchHeader& header = *delivery.mutable_header();
  if (last_header_ != payload.header) {
    header = *payload.header;
    if (repeats_headers_) last_header_ = payload.header;
  }
  delivery.set_sequence(batch.sequence);
  delivery.set_padding(padding || payload.header->padding());
  delivery.set_redelivered(handout.redelivered || payload.recovered || batch.repeat);
  delivery.set_index(batch.index);
  if (last_producer_ != batch.source->id)
    delivery.set_producer_id(*(last_producer_ = batch.source->id));
  if (delivery.redelivered()) flagged_.push_back(reader_.sent() - 1);
  CountRedeliveries();

  if (Lend(payload, delivery)) return;
  sending_ = {};
  for (const ByteSpan tensor : payload.layout.SpansAt(payload.block->data())) {
    sending_.Append({tensor, payload.block});
  }
}

bool PopSession::Lend(const Payload& payload, v1::Delivery& delivery) {
  Block& block = *payload.block;
  if (!shared_memory_ || payload.layout.footprint_bytes < kMinSharedBatchBytes ||
      &block.arena() != channel_.arena().get() || !leases_.Allows(block, channel_.capacity().bytes))
    return false;
  // One that pins the arena uploads from it, and hands its trainer nothing to keep.
  Headroom::Share loan = pins_arena_ ? nullptr : block.TakeLoan(registry_.headroom());
  if (!pins_arena_ && !loan) {
    LOG_EVERY_T(WARNING, 600) << "Channel " << channel_.name() << " copies batches to a local "
                              << "consumer, as --memory_limit leaves no memory to lend them";
    return false;
  }
  delivery.set_lease(leases_.Lend(payload.block, std::move(loan), reader_.sent() - 1));
  delivery.set_offset_bytes(block.offset());
  return true;
}

void PopSession::CountRedeliveries() {
  for (; !flagged_.empty() && flagged_.front() < reader_.taken; flagged_.pop_front()) {
    channel_.CountRedelivery();
  }
}

PopSession::Standing PopSession::CurrentStanding() const {
  // The client must hear of a load before it hears of what that has acknowledged.
  Standing standing = {turn_, start_ ? told_.acknowledged : reader_.acknowledged};
  if (!outcome_) {
    standing.shared = group_->Shared(reader_);
    standing.load_waiting = load_;
    standing.roll_call = load_ != 0 ? channel_.ballot().roll_call() : 0;
  }
  if (!outcome_ && reader_.waiting && !group_->loading() && !HasDelivery()) {
    standing.full_of_own_batches = channel_.FullBecauseOf(reader_.held);
    standing.producer_blocked =
        standing.full_of_own_batches && channel_.admission().first_in_line();
  }
  return standing;
}

bool PopSession::HasDelivery() const {
  return !recalled_ && group_->Peek(reader_, channel_.queue().supply());
}

bool PopSession::Stranded() const {
  if (!lost_host_ || outcome_ || !reader_.wants() || reader_.at_end || group_->loading())
    return false;
  Queue& queue = channel_.queue();
  // Before any rank there had begun, the producers can feed the new channel and go on.
  const bool mended = queue.origin().hosts().incarnations() != lost_host_->incarnations &&
                      queue.next_sequence() > lost_host_->sequence;
  // Ranks that wait for each other get no further apart than this, so its job is going on.
  constexpr uint64_t kMostAhead = 4;
  return !mended && reader_.taken <= lost_host_->taken + kMostAhead && sending_.remaining() == 0 &&
         !group_->Peek(reader_, queue.supply());
}

// Never inside a batch: two starved consumers would keep taking it from each other.
bool PopSession::RecallDue() const {
  return !outcome_ && !recalled_ && sending_.remaining() == 0 &&
         group_->ShouldRewind(reader_, channel_.queue().supply());
}

bool PopSession::HasNews() const {
  if (!greeted_ || told_ != CurrentStanding()) return true;
  return !outcome_ &&
         (sending_.remaining() > 0 || probe_ != 0 || ArenaChanged() ||
          (start_ ? !channel_.has_unaware() : HasDelivery()) || RecallDue() || refusal_);
}

void PopSession::SetIdle(bool idle) {
  channel_.mutex.AssertHeld();
  if (!outcome_) group_->SetIdle(reader_, idle && !recalled_);
}

void PopSession::WakeIfNeeded(bool acting) {
  channel_.mutex.AssertHeld();
  if (!acting && (HasNews() || Stranded())) WakeToCompose();
}

Amount PopSession::HeldWhileWaiting() const {
  channel_.mutex.AssertHeld();
  return reader_.waiting ? reader_.held : Amount{};
}

bool PopSession::Waiting() const {
  channel_.mutex.AssertHeld();
  return reader_.waiting;
}

bool PopSession::Busy() const {
  channel_.mutex.AssertHeld();
  return !channel_.options().durable() && (reader_.untaken() > 0 || HasDelivery());
}

void PopSession::Describe(v1::Channel* channel) const {
  channel_.mutex.AssertHeld();
  const auto index = static_cast<int>(group_ - channel_.queue().groups().data());
  v1::ConsumerInfo& info = *channel->mutable_groups(index)->add_consumers();
  info.set_rank(reader_.lane / channel_.options().replicas());
  info.set_replica(reader_.lane % channel_.options().replicas());
  info.set_loading(reader_.loading);
  info.set_held_batches(reader_.held_batches);
  info.set_shared_memory(shared_memory_);
  info.set_waiting(reader_.waiting);
}

}  // namespace headrace::server
