// What a producer's stream receives.

#include "core/tensor/strings.h"
#include "core/wire/stack_text.h"
#include "server/channel/options.h"
#include "server/channel/push_session.h"

namespace headrace::server {
namespace {

absl::Status CheckStrings(const Payload& payload) {
  for (int i = 0; i < payload.header->tensors_size(); ++i) {
    const v1::TensorSpec& spec = payload.header->tensors(i);
    if (!IsString(static_cast<DType>(spec.dtype()))) continue;
    const auto [offset, size] = payload.layout.extents[i];
    HEADRACE_RETURN_IF_ERROR(
        Annotate(CheckStringData(spec.shape(), {payload.block->data() + offset, size}),
                 absl::StrCat("tensor ", Quote(spec.name()))));
  }
  return absl::OkStatus();
}

}  // namespace

void PushSession::UseLink(Carriage) {
  MutexLock lock(channel_.mutex);
  channel_.admission().LeaveGrpc(account_);
}

Targets PushSession::Landing(size_t bytes) {
  return upload_ && upload_->scatter ? upload_->scatter->Landing(bytes) : Targets();
}

void PushSession::Receive(IncomingMessage message) {
  request_.Reset();
  absl::Status status = ParseRequest(message, *request_);
  if (status.ok() && request_->has_attach()) {
    status = InvalidArgument("only the first request may attach");
  }
  data_ = std::move(message.data);
  next_batch_ = 0;
  MutexLock lock(channel_.mutex);
  silent_since_.reset();
  if (!status.ok()) Fail(status);
}

bool PushSession::Digest() {
  MutexLock lock(channel_.mutex);
  if (outcome_) return true;
  const absl::StatusOr<bool> complete = DigestBatches();
  const bool paused = complete.ok() && !*complete;
  absl::Status status = complete.status();
  if (status.ok() && !paused && !outcome_) status = DigestControls();
  if (!status.ok() && !outcome_) End(InContext(status));
  channel_.Settle(this);
  return !paused;
}

// Checked before any of the message counts, or a batch could be accepted with another's bytes.
absl::Status PushSession::LayOutBatches() {
  forms_.clear();
  const auto disagrees = [](const auto&... details) {
    return InvalidArgument("the length of the data disagrees with the shapes: ", details...);
  };
  uint64_t available = data_.remaining();
  uint64_t missing = upload_ ? upload_->missing_bytes : 0;
  const auto lacking = [&] { return disagrees("a batch lacks ", missing, " bytes"); };
  const auto draw = [&] {
    const uint64_t drawn = std::min(available, missing);
    available -= drawn;
    missing -= drawn;
  };
  if (missing > 0 && !request_->batches().empty()) return lacking();
  draw();
  for (const v1::PushRequest::Batch& batch : request_->batches()) {
    if (missing > 0) return lacking();
    HEADRACE_ASSIGN_OR_RETURN(forms_.emplace_back(), FormOf(batch));
    missing = batch.in_arena() ? 0 : forms_.back().layout.data_bytes;
    draw();
  }
  if (available > 0) return disagrees(available, " bytes belong to no batch");
  const bool moves_on = request_->has_room_request() || request_->has_declaration() ||
                        request_->ending_case() != v1::PushRequest::ENDING_NOT_SET;
  return missing > 0 && moves_on ? lacking() : absl::OkStatus();
}

absl::StatusOr<PushSession::Form> PushSession::FormOf(const v1::PushRequest::Batch& batch) {
  if (batch.has_header() || !last_form_.header) {
    HEADRACE_ASSIGN_OR_RETURN(last_form_.layout, LayOut(batch.header()));
    last_form_.header = headers_.Share(batch.header());
  }
  if (batch.state().empty()) return last_form_;
  HEADRACE_ASSIGN_OR_RETURN(BatchLayout layout, LayOut(*last_form_.header, batch.state().size()));
  return Form{last_form_.header, std::move(layout)};
}

absl::Status PushSession::Fit(uint64_t batch_bytes) {
  HEADRACE_RETURN_IF_ERROR(CheckFits(batch_bytes, channel_.options()));
  if (!channel_.WantsToGrow(batch_bytes)) return absl::OkStatus();
  {
    MutexUnlock unlock(channel_.mutex);
    HEADRACE_RETURN_IF_ERROR(registry_.Grow(channel_, batch_bytes));
  }
  return outcome_ ? absl::CancelledError() : absl::OkStatus();
}

absl::StatusOr<bool> PushSession::DigestBatches() {
  if (credit_ != Credit::kPaused && !crowded_out_) HEADRACE_RETURN_IF_ERROR(LayOutBatches());
  while (true) {
    if (upload_) {
      Fill();
      if (outcome_) return true;
      if (upload_->missing_bytes > 0) break;
      Upload upload = *std::exchange(upload_, std::nullopt);
      if (upload.payload.block) HEADRACE_RETURN_IF_ERROR(Commit(std::move(upload)));
    }
    if (next_batch_ == request_->batches_size()) break;
    HEADRACE_ASSIGN_OR_RETURN(const bool begun, Begin(request_->batches(next_batch_)));
    if (!begun) return false;
    ++next_batch_;
  }
  return true;
}

absl::StatusOr<bool> PushSession::Begin(const v1::PushRequest::Batch& batch) {
  auto& [header, layout] = forms_[next_batch_];
  HEADRACE_RETURN_IF_ERROR(Fit(layout.charged_bytes));
  const uint64_t expected = record().accepted();
  if (batch.has_sequence() && batch.sequence() > expected) {
    return absl::DataLossError(absl::StrCat("producer ", Quote(id_), " sent batch ",
                                            batch.sequence(), " where ", expected, " is next"));
  }
  const bool resend = batch.has_sequence() && batch.sequence() < expected;
  crowded_out_ = !resend && credit_ != Credit::kPaused && channel_.Crowded(account_.slot);
  if (crowded_out_) return false;
  if (!resend && credit_ != Credit::kPaused) HEADRACE_RETURN_IF_ERROR(channel_.CheckOverhead());
  Admission& admission = channel_.admission();
  if (!resend && !admission.Spend(account_, layout.charged_bytes)) {
    if (credit_ != Credit::kPaused || !account_.in_line) {
      GiveUpCredit();
      parked_ = layout.charged_bytes;
      HEADRACE_RETURN_IF_ERROR(JoinLine());
    }
    if (!admission.Spend(account_, layout.charged_bytes)) {
      credit_.MoveTo(Credit::kPaused);
      return false;
    }
  }
  credit_.MoveIf(Credit::kPaused, Credit::kUnasked);

  Upload upload = {.extras = {batch.state(), batch.state_index(), batch.round_batches()},
                   .missing_bytes = batch.in_arena() ? 0 : layout.data_bytes};
  if (batch.in_arena()) {
    HEADRACE_ASSIGN_OR_RETURN(upload.payload.block, TakeSpare(layout.footprint_bytes));
    if (resend) upload.payload.block = nullptr;
  } else if (!resend) {
    HEADRACE_ASSIGN_OR_RETURN(upload.payload.block, channel_.Allocate(layout.footprint_bytes));
    upload.scatter.emplace(layout.SpansAt(upload.payload.block->data()));
  }
  upload.payload.shares_header = std::exchange(stored_header_, header) == header;
  upload.payload.header = std::move(header);
  upload.payload.layout = std::move(layout);
  upload_ = std::move(upload);
  return true;
}

absl::StatusOr<std::shared_ptr<Block>> PushSession::TakeSpare(uint64_t size) {
  if (told_.spares == 0 || spares_.front()->size() < size) {
    return InvalidArgument("no range of ", size, " bytes was granted for the batch");
  }
  std::shared_ptr<Block> block = std::move(spares_.front());
  spares_.pop_front();
  --told_.spares;
  block->Shrink(size);
  return block;
}

void PushSession::Fill() {
  const uint64_t count = std::min<uint64_t>(upload_->missing_bytes, data_.remaining());
  if (!upload_->scatter) {
    data_.Skip(count);
  } else if (count < kMinSharedBatchBytes) {
    upload_->scatter->Fill(data_);
  } else {
    MutexUnlock unlock(channel_.mutex);
    upload_->scatter->Fill(data_);
  }
  upload_->missing_bytes -= count;
  consumed_bytes_ += count;
}

absl::Status PushSession::Commit(Upload upload) {
  HEADRACE_RETURN_IF_ERROR(CheckStrings(upload.payload));
  // Room was granted in an open epoch, but others may have ended it since.
  HEADRACE_RETURN_IF_ERROR(channel_.queue().MayPush(id_).status());
  HEADRACE_RETURN_IF_ERROR(
      channel_.Accept(id_, std::move(upload.payload), std::move(upload.extras)));
  channel_.admission().EndUpload(account_);
  return absl::OkStatus();
}

absl::Status PushSession::DigestControls() {
  if (request_->has_room_request()) {
    const v1::PushRequest::RoomRequest& asked = request_->room_request();
    if (account_.granted.batches > 0) hungry_ = account_.credit.batches == 0;
    GiveUpCredit();
    spares_.clear();
    parked_.reset();
    turn_ = asked.turn();
    told_.granted = {};
    told_.spares = 0;
    told_.recall = false;
    if (asked.has_size_bytes()) {
      HEADRACE_RETURN_IF_ERROR(Fit(asked.size_bytes()));
      credit_.MoveTo(Credit::kAnnounced);
      parked_ = asked.size_bytes();
    }
  }
  if (request_->has_declaration()) HEADRACE_RETURN_IF_ERROR(Declare());
  if (request_->has_stack() && request_->stack().ByteSizeLong() <= kMaxStackBytes)
    stack_ = request_->stack();
  if (request_->probe() != 0) probe_ = request_->probe();
  if (request_->ending_case() != v1::PushRequest::ENDING_NOT_SET) return DigestEnding();
  return JoinLine();
}

absl::Status PushSession::Declare() {
  const v1::Declaration& declared = request_->declaration();
  if (declared.note().size() > kMaxNoteBytes) {
    return InvalidArgument("a producer's note may take ", FormatBytes(kMaxNoteBytes));
  }
  stored::Producer changed = record();
  *changed.mutable_declaration() = declared;
  changed.mutable_declaration()->clear_note();
  changed.set_note(declared.note());
  return channel_.PutProducer(std::move(changed));
}

absl::Status PushSession::EndEpoch() {
  const v1::PushRequest::EndEpoch& ending = request_->end_epoch();
  stored::Producer changed = record();
  const uint32_t epoch = ending.has_epoch() ? ending.epoch() : changed.epoch();
  if (epoch < changed.epoch()) return absl::OkStatus();
  if (changed.finished()) return ChannelClosed("producer ", Quote(id_), " has finished");
  if (epoch > changed.epoch() || epoch >= kMaxEpoch) {
    return InvalidArgument("cannot end epoch ", epoch, " while in epoch ", changed.epoch());
  }
  HEADRACE_RETURN_IF_ERROR(CheckStateSize(ending.state().size()));
  v1::Dealt& dealt = *changed.mutable_dealt();
  // A last round that is kept may have had no batch for this daemon.
  const uint64_t unseen = std::min<uint64_t>(
      ending.total() - std::min(ending.total(), dealt.total()), changed.total_ranks());
  changed.set_last_length(dealt.in_epoch() + unseen);
  dealt.set_total(dealt.total() + unseen);
  dealt.clear_in_epoch();
  dealt.clear_in_round();
  changed.set_epoch(epoch + 1);
  changed.set_accepted_in_epoch(0);
  changed.clear_repeats();
  changed.mutable_declaration()->clear_replaying();
  if (!ending.state().empty()) changed.set_state(ending.state());
  changed.clear_state_index();
  return channel_.PutProducer(std::move(changed));
}

absl::Status PushSession::DigestEnding() {
  GiveUpCredit();
  parked_.reset();
  if (request_->has_end_epoch()) return EndEpoch();
  stored::Producer changed = record();
  std::string note;
  if (request_->has_finish()) {
    if (!request_->finish()) return absl::OkStatus();
    changed.set_finished(true);
    changed.set_follows(request_->follow());
    HEADRACE_RETURN_IF_ERROR(channel_.PutProducer(std::move(changed)));
    following_ = request_->follow();
    if (following_) return absl::OkStatus();
  } else if (request_->has_abort()) {
    const std::string reason(Clip(request_->abort(), kMaxReasonBytes));
    HEADRACE_RETURN_IF_ERROR(channel_.Abort(reason));
    note = "aborted: " + reason;
  } else {
    changed.set_left_cleanly(!request_->failed());
    // Without the record it only counts as failed, which is the careful guess.
    channel_.PutProducer(std::move(changed)).IgnoreError();
    note = absl::StrCat("detached: ", Clip(request_->detach(), kMaxReasonBytes));
  }
  ended_ = true;
  Leave(absl::OkStatus(), note);
  return absl::OkStatus();
}

void PushSession::GiveUpCredit() {
  channel_.admission().GiveUp(account_);
  credit_.MoveIf(Credit::kAnnounced, Credit::kUnasked);
}

absl::Status PushSession::JoinLine() {
  if (!parked_) return absl::OkStatus();
  HEADRACE_ASSIGN_OR_RETURN(const bool open, channel_.queue().MayPush(id_));
  if (!open) return absl::OkStatus();
  const bool announced = credit_ == Credit::kAnnounced;
  channel_.admission().Ask(account_, *std::exchange(parked_, std::nullopt), /*ahead=*/announced,
                           /*hungry=*/announced && hungry_);
  channel_.Settle(this);
  return absl::OkStatus();
}

}  // namespace headrace::server
