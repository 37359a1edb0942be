// What a producer's thread sends and receives.

#include "client/base/own_process.h"
#include "client/stream/push_stream.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/wire/arena_message.h"

namespace headrace {

bool PushStream::WorthSending() const {
  return WorthAMessage(outbox_.unsent_batches(), outbox_.unsent_bytes());
}

OutgoingMessage PushStream::ComposeAttach() {
  v1::PushRequest request;
  v1::PushRequest::Attach& attach = *request.mutable_attach();
  attach.set_channel(channel_name_);
  attach.set_producer_id(id_);
  attach.set_shared_memory(shared_memory_);
  *attach.mutable_process() = OwnProcess();
  attach.set_total_ranks(options_.total_ranks);
  attach.set_first_rank(options_.first_rank);
  if (!options_.expected_incarnation.empty()) {
    attach.mutable_expected()->set_incarnation_id(options_.expected_incarnation);
    attach.mutable_expected()->set_rewinds(options_.expected_rewinds);
    attach.mutable_hosts()->set_addresses(options_.addresses_digest);
    attach.mutable_hosts()->set_incarnations(options_.incarnations_digest);
  }
  if (link_ == Link::kLost) *attach.mutable_resume() = attachment_;
  return {request.SerializeAsString()};
}

void PushStream::UseLink(Carriage carriage) {
  MutexLock lock(mutex_);
  outbox_.UseLink(carriage);
}

std::optional<OutgoingMessage> PushStream::Compose(Time& ask_again) {
  MutexLock lock(mutex_);
  if (link_ != Link::kConnected) return std::nullopt;
  const Time now = Clock::now();
  gathering_ = now < gather_until_ && !WorthSending() && !probe_due();
  if (gathering_) {
    ask_again = gather_until_;
    return std::nullopt;
  }
  ArenaMessage<v1::PushRequest> storage;
  v1::PushRequest& request = *storage;
  OutgoingMessage message;
  if (stack_) *request.mutable_stack() = *std::exchange(stack_, std::nullopt);
  if (outbox_.Fill(request, message.data)) {
    if (auto asked = credit_.TakeRequest()) *request.mutable_room_request() = *std::move(asked);
    if (notice_.MoveIf(Notice::kDue, Notice::kSent)) request.MergeFrom(ending_);
    if (declaration_ && declaration_probe_ == 0) {
      *request.mutable_declaration() = *declaration_;
      declaration_probe_ = WantProbe();
    }
    request.set_probe(TakeProbe());
    if (request.batches_size() > 1) gather_until_ = now + kGatherTime;
  }
  message.fields = request.SerializeAsString();
  if (message.fields.empty() && message.data.empty()) return std::nullopt;
  gathering_ = true;  // The write's completion brings the driver back here.
  return message;
}

absl::Status PushStream::Handle(IncomingMessage message) {
  v1::PushResponse response;
  if (!response.ParseFromString(message.fields)) {
    return FailedPrecondition("the daemon sent a malformed response");
  }
  const absl::Status arena = HandleArena(response);
  if (!absl::IsUnavailable(arena)) HEADRACE_RETURN_IF_ERROR(arena);
  auto stack = response.wants_stack() ? std::optional(TakeStack()) : std::nullopt;
  MutexLock lock(mutex_);
  if (stack) stack_ = std::move(stack);
  if (link_ == Link::kAttaching) {
    id_ = response.producer_id();
    outbox_.StartAt(response);
    past_.Swap(response.mutable_past());
    past_.clear_state();
    past_.clear_note();
  }
  if (response.has_arena()) whole_window_.reset();
  HEADRACE_RETURN_IF_ERROR(outbox_.Confirm(response));
  HandleState(response);
  if (channel_.rewinds() != attachment_.rewinds()) {
    // Before the stream ends, which tells the daemon that no call can succeed any more.
    failure_.Update(
        MakeError(Reason::kRewound, absl::StrCat("a trainer has moved channel ",
                                                 Quote(channel_name_), " to ", channel_.origin())));
    return failure_;
  }
  if (declaration_ && declaration_probe_ != 0 && response.probe() >= declaration_probe_)
    outbox_.SetNote(std::exchange(declaration_, std::nullopt)->note());
  if (response.ended()) notice_.MoveTo(Notice::kFinal);
  if (ending_.has_end_epoch() && response.epoch() > ending_.end_epoch().epoch())
    notice_.MoveTo(Notice::kNone);
  HEADRACE_RETURN_IF_ERROR(arena);
  if (response.has_credit()) {
    const bool asked = credit_.asking();
    HEADRACE_RETURN_IF_ERROR(credit_.Receive(response.credit(), arena_));
    if (asked && credit_.flowing()) gather_until_ = Clock::now() + kGatherTime;
  }
  if (credit_.recalled() && push_lock_ != PushLock::kFilling) {
    credit_.Renew();
    gather_until_ = {};
  }
  NotifyUnlocked();
  return absl::OkStatus();
}

void PushStream::OnDisconnect() {
  credit_.Renew();
  outbox_.Rewind();
  declaration_probe_ = 0;
  notice_.MoveIf(Notice::kSent, Notice::kDue);
  gathering_ = false;
  arena_.reset();
  whole_window_.reset();
}

absl::Status PushStream::MapArena(Descriptor arena, size_t size) {
  HEADRACE_ASSIGN_OR_RETURN(arena_, Mapping::Create(arena.get(), size, Mapping::Mode::kShared));
  return absl::OkStatus();
}

}  // namespace headrace
