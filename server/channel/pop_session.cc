// Attaching, leaving, and what a consumer's stream receives.

#include "server/channel/pop_session.h"

#include "server/channel/options.h"

namespace headrace::server {

absl::StatusOr<std::unique_ptr<StreamSession>> PopSession::Start(Registry& registry,
                                                                 IncomingMessage first, Wake wake) {
  v1::PopRequest request;
  HEADRACE_RETURN_IF_ERROR(ParseRequest(first, request));
  if (!request.has_attach()) return InvalidArgument("the first request must attach");
  const v1::PopRequest::Attach attach = request.attach();
  request.clear_attach();
  HEADRACE_ASSIGN_OR_RETURN(
      auto channel, registry.Find(attach.channel(),
                                  attach.has_resume() ? &attach.resume().attachment() : nullptr));
  std::unique_ptr<PopSession> session(
      new PopSession(registry, std::move(channel), attach.shared_memory(), std::move(wake)));
  session->request_ = std::move(request);
  MutexLock lock(session->channel_.mutex);
  const absl::Status status = session->Attach(attach);
  session->channel_.Settle();
  if (!status.ok()) return session->InContext(status);
  return session;
}

absl::Status PopSession::RemoveGroup(Registry& registry, const v1::RemoveGroupRequest& request) {
  HEADRACE_ASSIGN_OR_RETURN(const auto channel, registry.Find(request.channel()));
  MutexLock lock(channel->mutex);
  HEADRACE_ASSIGN_OR_RETURN(Group* const group, channel->FindGroup(request.group()));
  for (Member* member : channel->members()) {
    if (member->role() != Role::kConsumer) continue;
    auto& session = *static_cast<PopSession*>(member);
    session.channel_.mutex.AssertHeld();
    if (session.group_ != group) continue;
    session.End(session.InContext(ChannelClosed("group ", Quote(group->name()), " was removed")));
  }
  group->Stop();
  channel->Settle();
  return absl::OkStatus();
}

PopSession::~PopSession() {
  MutexLock lock(channel_.mutex);
  Leave(absl::CancelledError(), /*failed=*/true);
  channel_.Settle();
}

absl::Status PopSession::Attach(const v1::PopRequest::Attach& attach) {
  HEADRACE_RETURN_IF_ERROR(channel_.CheckAdmits());
  HEADRACE_ASSIGN_OR_RETURN(
      group_, channel_.FindGroup(attach.group().empty() ? "default" : attach.group()));
  if (group_->stopped()) {
    return ChannelClosed("there is nothing left to read: group ", Quote(group_->name()),
                         " has stopped or was removed");
  }
  const uint32_t ranks = channel_.options().ranks();
  if (attach.has_rank() ? attach.rank() >= ranks : ranks > 1) {
    return InvalidArgument("it has ranks=", ranks, ", so a consumer needs a rank from 0 to ",
                           ranks - 1,
                           attach.has_rank() ? absl::StrCat(", not ", attach.rank())
                                             : "; give one, or set LOCAL_RANK");
  }
  token_ = attach.has_resume() ? attach.resume().attachment().client_token() : RandomToken();
  reader_ = {.token = token_,
             .rank = attach.rank(),
             .prefetch = attach.prefetch(),
             .prefetch_bytes = attach.prefetch_bytes()};
  const uint64_t latest = group_->latest_token(reader_.rank);
  if (attach.has_resume() && ranks > 1 && latest != 0 && latest != token_) return Replaced();
  for (Member* member : channel_.members()) {
    if (member->role() != Role::kConsumer) continue;
    auto& other = *static_cast<PopSession*>(member);
    other.channel_.mutex.AssertHeld();
    const bool same_rank =
        ranks > 1 && other.group_ == group_ && other.reader_.rank == reader_.rank;
    if (same_rank || other.token_ == token_) other.End(InContext(Replaced()));
  }
  HEADRACE_RETURN_IF_ERROR(attach.has_resume() ? Rejoin(attach.resume()) : Join(attach));
  start_ = group_->ledger().NextFor(reader_.rank);
  pins_arena_ = attach.pins_arena();
  outcome_.reset();
  channel_.Add(*this);
  return absl::OkStatus();
}

absl::Status PopSession::Join(const v1::PopRequest::Attach& attach) {
  std::optional<server::Start> start;
  if (attach.has_start_round() || attach.has_start_epoch()) start = {.round = attach.start_round()};
  if (attach.has_start_epoch()) start->epoch = std::min(attach.start_epoch(), kMaxEpoch);
  HEADRACE_RETURN_IF_ERROR(group_->Join(reader_, start));
  Queue& queue = channel_.queue();
  const bool nothing_left =
      group_->ledger().unsettled() == 0 || (start && !group_->ledger().FirstReady(reader_.rank));
  if (!queue.supply().ended || !nothing_left) return absl::OkStatus();
  group_->Leave(reader_, /*failed=*/false);
  if (queue.aborted()) {
    return MakeError(Reason::kProducerAborted,
                     "there is nothing left to read: a producer aborted: " + queue.HearAbort());
  }
  return ChannelClosed("there is nothing left to read: the data has ended and group ",
                       Quote(group_->name()),
                       " has no batch left. Create the channel again to start it afresh");
}

absl::Status PopSession::Rejoin(const v1::PopRequest::Resume& resume) {
  std::vector<Handout> held;
  for (const v1::Delivery& delivery : resume.held()) {
    const Position position = Position::From(delivery.position());
    if (position.epoch >= kMaxEpoch) return InvalidArgument("no epoch is ", position.epoch);
    held.push_back({delivery.has_header()         ? Handout::Kind::kBatch
                    : delivery.has_end_of_epoch() ? Handout::Kind::kEndOfEpoch
                                                  : Handout::Kind::kEndOfData,
                    position});
  }
  group_->Rejoin(reader_, resume.epoch(), Position::From(resume.acknowledged()), held);
  return absl::OkStatus();
}

absl::Status PopSession::Replaced() const {
  return MakeError(Reason::kReplaced,
                   absl::StrCat("a newer consumer has attached as rank ", reader_.rank,
                                " of group ", Quote(group_->name())));
}

void PopSession::End(absl::Status status) {
  channel_.mutex.AssertHeld();
  Leave(std::move(status), /*failed=*/true);
}

void PopSession::Leave(absl::Status status, bool failed) {
  if (outcome_) return;
  outcome_ = std::move(status);
  leases_.AbandonAll();
  sending_ = {};
  group_->Leave(reader_, failed);
  channel_.Remove(*this);
  wake_();
}

void PopSession::Receive(IncomingMessage message) {
  absl::Status status = ParseRequest(message, request_);
  if (status.ok() && request_.has_attach()) {
    status = InvalidArgument("only the first request may attach");
  }
  if (status.ok()) return;
  MutexLock lock(channel_.mutex);
  Fail(status);
}

bool PopSession::Digest() {
  MutexLock lock(channel_.mutex);
  if (outcome_) return true;
  if (const absl::Status status = Apply(); !status.ok()) End(InContext(status));
  channel_.Settle();
  return true;
}

void PopSession::EndOfInput() {
  MutexLock lock(channel_.mutex);
  Leave(absl::OkStatus(), /*failed=*/true);
  channel_.Settle();
}

absl::Status PopSession::Apply() {
  const uint64_t complete = reader_.sent() - (sending_.remaining() > 0 ? 1 : 0);
  if (const uint64_t count = std::max(request_.taken(), request_.acknowledged());
      count > complete) {
    return InvalidArgument("the request covers ", count, " deliveries, but only ", complete,
                           " were sent");
  }
  group_->Take(reader_, request_.taken());
  group_->Acknowledge(reader_, request_.acknowledged());
  CountRedeliveries();
  for (const uint64_t lease : request_.released_leases()) leases_.Release(lease);
  for (const uint64_t lease : request_.abandoned_leases()) leases_.Abandon(lease);
  if (request_.has_rewind() || request_.leave()) leases_.Rewind(reader_.taken);
  if (request_.has_rewind()) {
    turn_ = request_.rewind().turn();
    recalled_ = false;
    flagged_.clear();
    sending_ = {};
    group_->Rewind(reader_);
    if (request_.rewind().skip_epoch()) group_->SkipEpoch(reader_);
  }
  reader_.waiting = request_.waiting() && reader_.untaken() == 0 && !reader_.at_end;
  if (request_.probe() != 0) probe_ = request_.probe();
  if (request_.stop()) group_->Stop();
  if (request_.leave()) Leave(absl::OkStatus(), request_.failed());
  return absl::OkStatus();
}

}  // namespace headrace::server
