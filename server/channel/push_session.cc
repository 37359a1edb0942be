// How a producer's stream attaches and leaves.

#include "server/channel/push_session.h"

#include <glog/logging.h>

#include <algorithm>

#include "core/wire/text.h"

namespace headrace::server {
namespace {

// After this, recalled credit is taken back without the producer's word.
constexpr Duration kRecallPatience = std::chrono::seconds(2);
// How long a load waits for a producer to show that it has heard of the rewind.
constexpr Duration kRewindPatience = std::chrono::milliseconds(100);

// Only the same id, dealing in the same way, can complete a round that it left half dealt.
absl::Status CheckDealing(Queue& queue, const stored::Producer& enrolled,
                          const v1::PushRequest::Attach& attach) {
  if (attach.total_ranks() == 0) return absl::OkStatus();
  const Roster& roster = queue.roster();
  const stored::Producer* departed = roster.Find(enrolled.replaces());
  const auto has_turns = [&](const auto& other) {
    return other.first != enrolled.id() && &other.second.record != departed &&
           roster.HasTurns(other.second.record);
  };
  const bool crowded = roster.fixed() && std::ranges::count_if(roster.entries(), has_turns) >=
                                             queue.options().producers();
  if (crowded || (departed != nullptr && departed->pushed())) {
    return FailedPrecondition("producer ", Quote(enrolled.id()), " cannot take the place of ",
                              crowded ? "another" : Quote(departed->id()),
                              ", which may have left a round half dealt; restart it under that id");
  }
  const uint32_t total = roster.total_ranks();
  if (queue.pushed_since_origin() && total != attach.total_ranks()) {
    return FailedPrecondition("its batches have been dealt to ",
                              std::max(total, queue.options().ranks()), " ranks in all, not to ",
                              attach.total_ranks(),
                              "; give the same addresses as before, or create it with a new run");
  }
  if (enrolled.pushed() && enrolled.first_rank() != attach.first_rank()) {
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
      registry.Admit(attach.channel(), attach.has_resume() ? &attach.resume() : nullptr));
  std::unique_ptr<PushSession> session(
      new PushSession(registry, std::move(channel), attach.shared_memory(), std::move(wake)));
  *session->request_ = std::move(request);
  session->data_ = std::move(first.data);
  MutexLock lock(session->channel_.mutex);
  session->process_.set_host(WireText(attach.process().host(), kMaxNameBytes));
  session->process_.set_pid(attach.process().pid());
  session->process_.set_start_ticks(attach.process().start_ticks());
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
  StopLingering();
  channel_.Settle();
  if (upload_ && upload_->payload.block) upload_->payload.block->Discard();
}

absl::Status PushSession::Enrol(const v1::PushRequest::Attach& attach) {
  Queue& queue = channel_.queue();
  const bool deals = attach.total_ranks() > 0;
  if (deals && (attach.expected().rewinds() != rewinds_ ||
                (attach.has_expected() &&
                 attach.expected().incarnation_id() != channel_.incarnation_id()))) {
    return absl::UnavailableError("it has been moved since this producer compared its hosts");
  }
  // One that deals rounds may have other hosts to finish on.
  const stored::Producer* known = queue.roster().Find(id_);
  const bool finished = known != nullptr && known->finished();
  const bool returns =
      finished && !queue.aborted() && (deals || (known->follows() && !queue.exhausted()));
  if (!returns && !queue.open()) {
    return ChannelClosed("there is nothing left to push: ", queue.CheckOpen().message(),
                         queue.exhausted() ? ". Create it again to start it afresh"
                                           : ". Delete it, or create it with a new run");
  }
  if (!returns && finished) return ChannelClosed("producer ", Quote(id_), " has already finished");
  HEADRACE_ASSIGN_OR_RETURN(stored::Producer enrolled,
                            queue.roster().Enrol(id_, queue.supply().open_epoch));
  HEADRACE_RETURN_IF_ERROR(CheckDealing(queue, enrolled, attach));
  if (deals) {
    enrolled.set_total_ranks(attach.total_ranks());
    enrolled.set_first_rank(attach.first_rank());
    if (attach.has_hosts()) *enrolled.mutable_hosts() = attach.hosts();
  }
  token_ = RandomToken();
  enrolled.set_token(token_);
  return channel_.PutProducer(std::move(enrolled));
}

absl::Status PushSession::Attach(const v1::PushRequest::Attach& attach) {
  HEADRACE_RETURN_IF_ERROR(channel_.Admit());
  Queue& queue = channel_.queue();
  id_ = attach.has_resume() ? attach.producer_id() : queue.roster().IdFor(attach.producer_id());
  if (id_.size() > kMaxNameBytes) {
    return InvalidArgument("the producer id is longer than ", kMaxNameBytes, " bytes");
  }
  const absl::Status replaced = MakeError(
      Reason::kReplaced, absl::StrCat("a newer producer has attached with the id ", Quote(id_)));
  rewinds_ = queue.origin().rewinds();
  if (attach.has_resume()) {
    const stored::Producer* known = queue.roster().Find(id_);
    const bool rewound = attach.resume().rewinds() != rewinds_;
    const uint64_t token = known != nullptr ? known->token() : 0;
    if (token != attach.resume().client_token() && (token != 0 || !rewound)) return replaced;
    if (rewound) {
      return MakeError(Reason::kRewound, "a trainer has moved it to " + queue.origin().summary());
    }
    token_ = token;
    ended_ = known->finished() && !known->follows() && known->total_ranks() == 0;
  } else {
    HEADRACE_RETURN_IF_ERROR(Enrol(attach));
  }
  for (Member* member : channel_.members()) {
    if (member->role() == Role::kProducer && static_cast<PushSession*>(member)->id_ == id_) {
      member->End(InContext(replaced));
    }
  }
  outcome_.reset();
  record_ = queue.roster().Find(id_);
  channel_.Add(*this);
  queue.roster().SetAttached(id_, true);
  account_.slot = record_->slot();
  account_.member = this;
  channel_.admission().Open(account_);
  ++registry_.producers();
  const Mark::Source& source = *queue.roster().entries().at(id_).source;
  if (source.state && !attach.has_resume()) past_.set_state(*source.state);
  past_.set_state_index(source.state_index);
  past_.set_note(source.note);
  if (!record_->pushed()) past_.set_predecessor(record_->predecessor());
  past_.set_finished(record_->finished());
  past_.set_follows(record_->follows());
  if (ended_) Leave(absl::OkStatus(), "");
  return absl::OkStatus();
}

void PushSession::End(absl::Status status) {
  channel_.mutex.AssertHeld();
  const bool rewound = ReasonOf(status) == Reason::kRewound;
  if (rewound && greeted_ && !outcome_) {
    lingers_until_ = Clock::now() + kRewindPatience;
    rewind_untold_ = true;
    channel_.CountUnaware(1);
  }
  const std::string note = rewound ? "" : absl::StrCat("was cut off: ", status.message());
  Leave(std::move(status), note);
}

void PushSession::StopLingering() {
  if (!std::exchange(lingers_until_, std::nullopt)) return;
  channel_.CountUnaware(-1);
  channel_.Settle();
  wake_();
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
  channel_.admission().Close(account_);
  --registry_.producers();
  channel_.queue().roster().SetAttached(id_, false);
  channel_.Remove(*this);
  wake_();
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
  StopLingering();
  channel_.Settle();
}

void PushSession::Tick(Time now) {
  MutexLock lock(channel_.mutex);
  if (channel_.log().has_steps()) channel_.WakeWriter();
  if (lingers_until_ && now >= *lingers_until_) StopLingering();
  if (!outcome_) {
    const bool has_work = !record().finished() && record().declaration().replaying() == 0 &&
                          record().epoch() <= channel_.queue().supply().open_epoch;
    idle_.Sample(record().accepted(), has_work && !Waiting(), now);
  }
  if (!outcome_ && channel_.admission().Hurry(account_)) {
    channel_.Settle(this);
    wake_();
  }
  const bool stalling = account_.earmarked || account_.uploading.batches > 0;
  if (outcome_ || crowded_out_ || !(stalling || account_.recalled)) return silent_since_.reset();
  if (!silent_since_) silent_since_ = now;
  const Duration silence = now - *silent_since_;
  if (stalling && silence >= registry_.options().stall_timeout) {
    Fail(absl::UnavailableError(absl::StrCat("the upload stalled for ",
                                             Seconds(registry_.options().stall_timeout),
                                             " s and lost its reservation")));
  } else if (!stalling && told_.recall && silence >= kRecallPatience) {
    GiveUpCredit();
    channel_.Settle();
  }
}

const stored::Producer& PushSession::record() const {
  return last_record_ ? *last_record_ : *record_;
}

}  // namespace headrace::server
