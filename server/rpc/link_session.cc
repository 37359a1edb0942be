#include "server/rpc/link_session.h"

#include "core/base/status.h"

namespace headrace::server {
namespace {

constexpr int kMessagesPerTurn = 8;
// How long the status waits for the client to have read the last messages.
constexpr Duration kClosingPatience = std::chrono::seconds(5);

// Carries messages between the link and the session. Its mutex stands in for the session's one
// thread, and comes before the session's own.
class Carrier final : public PollLoop::Stream {
 public:
  Carrier(std::unique_ptr<Link> link, PollLoop& loop, Headroom& headroom,
          StreamSession::Wake on_outcome)
      : loop_(loop),
        headroom_(headroom),
        link_(std::move(link)),
        on_outcome_(std::move(on_outcome)) {}

  absl::Status Start(const std::shared_ptr<Carrier>& self, const StartSession& start) {
    MutexLock lock(mutex_);
    HEADRACE_ASSIGN_OR_RETURN(session_, start([this] { loop_.Wake(*this); }));
    session_->UseLink(link_->carriage());
    // The first message is gRPC's, and cannot be kept.
    if (!session_->Digest())
      return InvalidArgument("with rings or a bulk connection, the first request brings no batch");
    HEADRACE_RETURN_IF_ERROR(loop_.Add(self, *link_));
    loop_.Wake(*this);
    return absl::OkStatus();
  }

  bool Serve(bool rung) override {
    MutexLock lock(mutex_);
    if (!session_ || outcome_) return false;
    if (closing_) return AwaitHangUp(rung);
    if (!link_->Awake(rung)) {
      Turn().IgnoreError();  // For its last words.
      if (!digesting_) session_->EndOfInput();
      End(absl::UnavailableError("the connection that carried the batches has ended"));
      return false;
    }
    const absl::StatusOr<bool> more = Turn();
    if (more.ok()) return *more;
    Fail(more.status());
    return false;
  }

  void EndOfInput() {
    MutexLock lock(mutex_);
    if (closing_) End();
    if (outcome_) return;
    Turn().IgnoreError();
    if (!digesting_) session_->EndOfInput();
    loop_.Wake(*this);
  }

  void Refuse(const absl::Status& cause) {
    MutexLock lock(mutex_);
    Fail(cause);
  }

  void Tick(Time now) {
    MutexLock lock(mutex_);
    session_->Tick(now);
    if (link_->may_oversleep()) loop_.Wake(*this);
    if (closing_ && !outcome_ && now > closing_->deadline) End();
    share_.reset();
    const size_t waiting =
        std::exchange(moved_since_tick_, false) && !digesting_ ? 0 : link_->held_bytes();
    if (waiting == 0 || outcome_) return;
    absl::StatusOr<Headroom::Share> share = headroom_.TakeToWait(waiting);
    if (!share.ok()) return Fail(share.status());
    share_ = *std::move(share);
  }

  std::optional<absl::Status> outcome() {
    MutexLock lock(mutex_);
    return outcome_;
  }

  void Close() {
    MutexLock lock(mutex_);
    loop_.Remove(*this, *link_);
    session_.reset();
    link_.reset();
    share_.reset();
  }

 private:
  // The session has ended, and its status must not overtake its messages.
  struct Closing {
    absl::Status status;
    Time deadline;
  };

  // These two return whether more is left to do.
  bool AwaitHangUp(bool rung) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const bool open = link_->Awake(rung);
    const auto ignored = link_->Next(LandNowhere);
    if (open && ignored.ok()) return *ignored || !link_->MaySleep(/*reads=*/true);
    End();
    return false;
  }

  absl::StatusOr<bool> Turn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    HEADRACE_ASSIGN_OR_RETURN(const bool read_all, Read());
    HEADRACE_ASSIGN_OR_RETURN(const bool wrote_all, Write());
    return !outcome_ &&
           (closing_ || !read_all || !wrote_all || !link_->MaySleep(/*reads=*/!digesting_));
  }

  absl::StatusOr<bool> Read() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto landing = std::bind_front(&StreamSession::Landing, session_.get());
    for (int count = 0; count < kMessagesPerTurn; ++count) {
      if (!digesting_) {
        HEADRACE_ASSIGN_OR_RETURN(std::optional<IncomingMessage> message, link_->Next(landing));
        if (!message) return true;
        session_->Receive(*std::move(message));
      }
      digesting_ = !session_->Digest();
      if (digesting_) return true;
      moved_since_tick_ = true;
    }
    return false;
  }

  absl::StatusOr<bool> Write() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    HEADRACE_RETURN_IF_ERROR(link_->Flush());
    std::optional<absl::Status> outcome;
    bool exhausted = false;
    for (int count = 0; count < kMessagesPerTurn && !exhausted && link_->ready(); ++count) {
      // Read first: an outcome set by another thread may come with a last message.
      outcome = session_->Outcome();
      std::optional<OutgoingMessage> message = session_->Collect();
      exhausted = !message;
      if (message) HEADRACE_RETURN_IF_ERROR(link_->Send(*std::move(message)));
    }
    HEADRACE_RETURN_IF_ERROR(link_->Flush());
    if (exhausted && outcome && link_->ready()) {
      closing_ = {*outcome, Clock::now() + kClosingPatience};
      if (!link_->Close()) End();
    }
    return exhausted || !link_->ready();
  }

  void Fail(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    session_->Refuse(cause);
    End(cause);
  }

  // One that is closing keeps its status.
  void End(const absl::Status& status = {}) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!outcome_) outcome_ = closing_ ? closing_->status : status;
    loop_.Remove(*this, *link_);
    on_outcome_();
  }

  PollLoop& loop_;
  Headroom& headroom_;
  Mutex mutex_;
  std::unique_ptr<Link> link_ ABSL_GUARDED_BY(mutex_);
  const StreamSession::Wake on_outcome_;
  std::unique_ptr<StreamSession> session_ ABSL_GUARDED_BY(mutex_);
  Headroom::Share share_ ABSL_GUARDED_BY(mutex_);
  bool moved_since_tick_ ABSL_GUARDED_BY(mutex_) = false;
  bool digesting_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Closing> closing_ ABSL_GUARDED_BY(mutex_);
  std::optional<absl::Status> outcome_ ABSL_GUARDED_BY(mutex_);
};

// What the gRPC stream sees.
class LinkSession final : public StreamSession {
 public:
  LinkSession(std::shared_ptr<Carrier> carrier, std::vector<Headroom::Share> link_shares)
      : carrier_(std::move(carrier)), link_shares_(std::move(link_shares)) {}
  ~LinkSession() override { carrier_->Close(); }

  void Receive(IncomingMessage) override {
    carrier_->Refuse(InvalidArgument(
        "with rings or a bulk connection, only the first request may go over gRPC"));
  }
  bool Digest() override { return true; }
  void EndOfInput() override { carrier_->EndOfInput(); }
  void Refuse(const absl::Status& cause) override { carrier_->Refuse(cause); }
  std::optional<OutgoingMessage> Collect() override { return std::nullopt; }
  std::optional<absl::Status> Outcome() override { return carrier_->outcome(); }
  void Tick(Time now) override { carrier_->Tick(now); }

 private:
  const std::shared_ptr<Carrier> carrier_;
  const std::vector<Headroom::Share> link_shares_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<StreamSession>> StartOnLink(LinkWithShares link, PollLoop& loop,
                                                           Headroom& headroom,
                                                           const StartSession& start,
                                                           StreamSession::Wake wake) {
  const auto carrier =
      std::make_shared<Carrier>(std::move(link.link), loop, headroom, std::move(wake));
  auto session = std::make_unique<LinkSession>(carrier, std::move(link.shares));
  HEADRACE_RETURN_IF_ERROR(carrier->Start(carrier, start));
  return session;
}

}  // namespace headrace::server
