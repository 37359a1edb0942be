// Attaching, leaving, and what a producer's stream receives.

#include "server/channel/push_session.h"

#include <glog/logging.h>

#include "core/tensor/strings.h"
#include "server/channel/options.h"

namespace headrace::server {
namespace {

// After this, recalled credit is taken back without the producer's word.
constexpr Duration kRecallPatience = std::chrono::seconds(2);

absl::Status CheckStrings(const Payload& payload) {
  for (int i = 0; i < payload.header.tensors_size(); ++i) {
    const v1::TensorSpec& spec = payload.header.tensors(i);
    if (!IsString(static_cast<DType>(spec.dtype()))) continue;
    const auto [offset, size] = payload.layout.extents[i];
    HEADRACE_RETURN_IF_ERROR(
        Annotate(CheckStringData(spec.shape(), {payload.block->data() + offset, size}),
                 absl::StrCat("tensor ", Quote(spec.name()))));
  }
  return absl::OkStatus();
}

// Only the same id, dealing in the same way, can complete a round that it left half dealt.
absl::Status CheckDealing(Queue& queue, const stored::Producer& enrolled,
                          const v1::PushRequest::Attach& attach) {
  if (attach.total_ranks() == 0) return absl::OkStatus();
  const stored::Producer* departed = queue.roster().Find(enrolled.replaces());
  if (departed != nullptr && departed->accepted() > 0) {
    return FailedPrecondition("producer ", Quote(enrolled.id()), " cannot take the place of ",
                              Quote(departed->id()),
                              ", which may have left a round half dealt; restart it under that id");
  }
  const uint32_t total = queue.roster().total_ranks();
  if (queue.next_sequence() > 0 && total != attach.total_ranks()) {
    return FailedPrecondition("its batches have been dealt to ",
                              std::max(total, queue.options().ranks()), " ranks in all, not to ",
                              attach.total_ranks(),
                              "; give the same addresses as before, or create it with a new run");
  }
  if (enrolled.accepted() > 0 && enrolled.first_rank() != attach.first_rank()) {
    return FailedPrecondition("producer ", Quote(enrolled.id()),
                              " had the addresses in another order; give them as before");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<StreamSession>> PushSession::Start(Registry& registry,
                                                                  IncomingMessage first,
                                                                  Wake wake) {
  v1::PushRequest request;
  HEADRACE_RETURN_IF_ERROR(ParseRequest(first, request));
  if (!request.has_attach()) return InvalidArgument("the first request must attach");
  const v1::PushRequest::Attach attach = request.attach();
  request.clear_attach();
  HEADRACE_ASSIGN_OR_RETURN(
      auto channel,
      registry.Find(attach.channel(), attach.has_resume() ? &attach.resume() : nullptr));
  std::unique_ptr<PushSession> session(
      new PushSession(registry, std::move(channel), attach.shared_memory(), std::move(wake)));
  session->request_ = std::move(request);
  session->data_ = std::move(first.data);
  MutexLock lock(session->channel_.mutex);
  const absl::Status status = session->Attach(attach);
  session->channel_.Settle();
  if (!status.ok()) return session->InContext(status);
  return session;
}

void PushSession::Refuse(const absl::Status& cause) {
  MutexLock lock(channel_.mutex);
  Leave(cause, absl::StrCat("was cut off: ", cause.message()));
}

PushSession::~PushSession() {
  MutexLock lock(channel_.mutex);
  Leave(absl::CancelledError(), "lost its connection");
  channel_.Settle();
  if (upload_ && upload_->payload.block) upload_->payload.block->Discard();
}

absl::Status PushSession::Attach(const v1::PushRequest::Attach& attach) {
  HEADRACE_RETURN_IF_ERROR(channel_.CheckAdmits());
  id_ = attach.producer_id().empty() ? "auto-" + RandomHex(6) : attach.producer_id();
  if (id_.size() > kMaxNameBytes) {
    return InvalidArgument("the producer id is longer than ", kMaxNameBytes, " bytes");
  }
  const absl::Status replaced = MakeError(
      Reason::kReplaced, absl::StrCat("a newer producer has attached with the id ", Quote(id_)));
  Queue& queue = channel_.queue();
  if (attach.has_resume()) {
    const stored::Producer* known = queue.roster().Find(id_);
    if (known == nullptr || known->token() != attach.resume().client_token()) return replaced;
    token_ = known->token();
    ended_ = known->finished();
  } else {
    if (!queue.open()) {
      return ChannelClosed("there is nothing left to push: ", queue.CheckOpen().message(),
                           queue.exhausted() ? ". Create it again to start it afresh"
                                             : ". Delete it, or create it with a new run");
    }
    HEADRACE_ASSIGN_OR_RETURN(stored::Producer enrolled,
                              queue.roster().Enrol(id_, queue.supply().open_epoch));
    HEADRACE_RETURN_IF_ERROR(CheckDealing(queue, enrolled, attach));
    if (attach.total_ranks() > 0) {
      enrolled.set_total_ranks(attach.total_ranks());
      enrolled.set_first_rank(attach.first_rank());
    }
    token_ = RandomToken();
    enrolled.set_token(token_);
    HEADRACE_RETURN_IF_ERROR(channel_.PutProducer(std::move(enrolled)));
  }
  for (Member* member : channel_.members()) {
    if (member->role() == Role::kProducer && static_cast<PushSession*>(member)->id_ == id_) {
      member->End(InContext(replaced));
    }
  }
  outcome_.reset();
  channel_.Add(*this);
  channel_.room().Open(account_);
  queue.roster().SetAttached(id_, true);
  if (ended_) Leave(absl::OkStatus(), "");
  return absl::OkStatus();
}

void PushSession::End(absl::Status status) {
  channel_.mutex.AssertHeld();
  const std::string note = absl::StrCat("was cut off: ", status.message());
  Leave(std::move(status), note);
}

void PushSession::Leave(absl::Status status, absl::string_view note) {
  if (outcome_) return;
  outcome_ = std::move(status);
  last_record_ = record();
  if (!note.empty()) {
    const std::string text = absl::StrCat("producer ", Quote(id_), " ", note);
    LOG(INFO) << "Channel " << channel_.name() << ": " << text;
    channel_.NoteDetach(text);
  }
  for (const auto& spare : std::exchange(spares_, {})) spare->Abandon();
  channel_.room().Close(account_);
  channel_.queue().roster().SetAttached(id_, false);
  channel_.Remove(*this);
  wake_();
}

void PushSession::Receive(IncomingMessage message) {
  absl::Status status = ParseRequest(message, request_);
  if (status.ok() && request_.has_attach()) {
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
  paused_ = complete.ok() && !*complete;
  absl::Status status = complete.status();
  if (status.ok() && !paused_ && !outcome_) status = DigestControls();
  if (!status.ok()) End(InContext(status));
  channel_.Settle();
  return !paused_;
}

void PushSession::EndOfInput() {
  MutexLock lock(channel_.mutex);
  if (upload_) {
    const uint64_t total = upload_->payload.layout.data_bytes;
    const std::string where = absl::StrCat("inside a batch, after ", total - upload_->missing_bytes,
                                           " of its ", total, " bytes; that batch was discarded");
    Leave(InContext(InvalidArgument("the stream stopped ", where)), "went away " + where);
  }
  Leave(absl::OkStatus(), "went away without finishing");
  channel_.Settle();
}

void PushSession::Tick(Time now) {
  MutexLock lock(channel_.mutex);
  const bool stalling = account_.earmarked || account_.uploading.batches > 0;
  if (outcome_ || !(stalling || account_.recalled)) return silent_since_.reset();
  if (!silent_since_) silent_since_ = now;
  const Duration silence = now - *silent_since_;
  if (stalling && silence >= registry_.options().stall_timeout) {
    Fail(absl::UnavailableError(absl::StrCat("the upload stalled for ",
                                             Seconds(registry_.options().stall_timeout),
                                             " s and lost its reservation")));
  } else if (!stalling && told_.recall && silence >= kRecallPatience) {
    channel_.room().GiveUp(account_);
    announcing_ = false;
    channel_.Settle();
  }
}

// Checked before any of the message counts, or a batch could be accepted with another's bytes.
absl::Status PushSession::LayOutBatches() {
  layouts_.clear();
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
  if (missing > 0 && !request_.batches().empty()) return lacking();
  draw();
  for (const v1::PushRequest::Batch& batch : request_.batches()) {
    if (missing > 0) return lacking();
    HEADRACE_ASSIGN_OR_RETURN(layouts_.emplace_back(), LayOut(batch.header()));
    missing = batch.in_arena() ? 0 : layouts_.back().data_bytes;
    draw();
  }
  if (available > 0) return disagrees(available, " bytes belong to no batch");
  const bool moves_on =
      request_.has_room_request() || request_.ending_case() != v1::PushRequest::ENDING_NOT_SET;
  return missing > 0 && moves_on ? lacking() : absl::OkStatus();
}

absl::StatusOr<bool> PushSession::DigestBatches() {
  if (!paused_) HEADRACE_RETURN_IF_ERROR(LayOutBatches());
  while (true) {
    if (upload_) {
      Fill();
      if (outcome_) return true;
      if (upload_->missing_bytes > 0) break;
      Payload payload = std::move(upload_->payload);
      upload_.reset();
      if (payload.block) HEADRACE_RETURN_IF_ERROR(Commit(std::move(payload)));
    }
    if (next_batch_ == request_.batches_size()) break;
    HEADRACE_ASSIGN_OR_RETURN(const bool begun, Begin(*request_.mutable_batches(next_batch_)));
    if (!begun) return false;
    ++next_batch_;
  }
  return true;
}

absl::StatusOr<bool> PushSession::Begin(v1::PushRequest::Batch& batch) {
  BatchLayout& layout = layouts_[next_batch_];
  const v1::ChannelOptions& options = channel_.options();
  HEADRACE_RETURN_IF_ERROR(
      CheckFits(layout.charged_bytes, options.capacity_bytes(), options.ranks()));
  const uint64_t expected = record().accepted();
  if (batch.has_sequence() && batch.sequence() > expected) {
    return absl::DataLossError(absl::StrCat("producer ", Quote(id_), " sent batch ",
                                            batch.sequence(), " where ", expected, " is next"));
  }
  const bool resend = batch.has_sequence() && batch.sequence() < expected;
  Room& room = channel_.room();
  if (!resend && !room.Spend(account_, layout.charged_bytes)) {
    if (!paused_ || !account_.in_line) {
      room.GiveUp(account_);
      announcing_ = false;
      parked_ = layout.charged_bytes;
      HEADRACE_RETURN_IF_ERROR(JoinLine());
    }
    if (!room.Spend(account_, layout.charged_bytes)) return false;
  }
  paused_ = false;

  Upload upload = {.missing_bytes = batch.in_arena() ? 0 : layout.data_bytes};
  if (batch.in_arena()) {
    HEADRACE_ASSIGN_OR_RETURN(upload.payload.block, TakeSpare(layout.footprint_bytes));
    if (resend) upload.payload.block = nullptr;
  } else if (!resend) {
    HEADRACE_ASSIGN_OR_RETURN(upload.payload.block, channel_.Allocate(layout.footprint_bytes));
    upload.scatter.emplace(layout.SpansAt(upload.payload.block->data()));
  }
  upload.payload.header = std::move(*batch.mutable_header());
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

absl::Status PushSession::Commit(Payload payload) {
  HEADRACE_RETURN_IF_ERROR(CheckStrings(payload));
  // Room was granted in an open epoch, but others may have ended it since.
  HEADRACE_RETURN_IF_ERROR(channel_.queue().MayPush(id_).status());
  HEADRACE_RETURN_IF_ERROR(channel_.Accept(id_, std::move(payload)));
  channel_.room().EndUpload(account_);
  return absl::OkStatus();
}

absl::Status PushSession::DigestControls() {
  if (request_.has_room_request()) {
    const v1::PushRequest::RoomRequest& asked = request_.room_request();
    channel_.room().GiveUp(account_);
    spares_.clear();
    parked_.reset();
    turn_ = asked.turn();
    announcing_ = asked.has_size_bytes();
    told_.granted = {};
    told_.spares = 0;
    told_.recall = false;
    if (asked.has_size_bytes()) {
      const v1::ChannelOptions& options = channel_.options();
      HEADRACE_RETURN_IF_ERROR(
          CheckFits(asked.size_bytes(), options.capacity_bytes(), options.ranks()));
      parked_ = asked.size_bytes();
    }
  }
  if (request_.probe() != 0) probe_ = request_.probe();
  if (request_.ending_case() != v1::PushRequest::ENDING_NOT_SET) return DigestEnding();
  return JoinLine();
}

absl::Status PushSession::DigestEnding() {
  channel_.room().GiveUp(account_);
  announcing_ = false;
  parked_.reset();
  stored::Producer changed = record();
  std::string note;
  if (request_.has_end_epoch()) {
    const uint32_t epoch =
        request_.end_epoch().has_epoch() ? request_.end_epoch().epoch() : changed.epoch();
    if (epoch < changed.epoch()) return absl::OkStatus();
    if (epoch > changed.epoch() || epoch >= kMaxEpoch) {
      return InvalidArgument("cannot end epoch ", epoch, " while in epoch ", changed.epoch());
    }
    changed.set_epoch(epoch + 1);
    changed.set_accepted_in_epoch(0);
    return channel_.PutProducer(std::move(changed));
  }
  if (request_.has_finish()) {
    if (!request_.finish()) return absl::OkStatus();
    changed.set_finished(true);
    HEADRACE_RETURN_IF_ERROR(channel_.PutProducer(std::move(changed)));
  } else if (request_.has_abort()) {
    const std::string reason(Clip(request_.abort(), kMaxReasonBytes));
    HEADRACE_RETURN_IF_ERROR(channel_.Abort(reason));
    note = "aborted: " + reason;
  } else {
    note = absl::StrCat("detached: ", Clip(request_.detach(), kMaxReasonBytes));
  }
  ended_ = true;
  Leave(absl::OkStatus(), note);
  return absl::OkStatus();
}

absl::Status PushSession::JoinLine() {
  if (!parked_) return absl::OkStatus();
  HEADRACE_ASSIGN_OR_RETURN(const bool open, channel_.queue().MayPush(id_));
  if (!open) return absl::OkStatus();
  channel_.room().Ask(account_, *std::exchange(parked_, std::nullopt), /*ahead=*/announcing_);
  channel_.Settle();
  return absl::OkStatus();
}

const stored::Producer& PushSession::record() const {
  return last_record_ ? *last_record_ : *channel_.queue().roster().Find(id_);
}

}  // namespace headrace::server
