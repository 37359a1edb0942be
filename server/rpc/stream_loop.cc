#include "server/rpc/stream_loop.h"

#include "core/base/life_cycle.h"
#include "core/base/status.h"
#include "core/rpc/byte_buffer.h"
#include "core/rpc/grpc_status.h"
#include "core/rpc/waker.h"
#include "core/wire/methods.h"
#include "headrace/v1/channel.pb.h"

namespace headrace::server {
namespace {

constexpr auto kTickInterval = std::chrono::milliseconds(250);
constexpr auto kPollInterval = std::chrono::microseconds(250);
// Enough for /etc/group. A slower answer is picked up at a tick, so that other streams go on.
constexpr auto kLookUpPatience = std::chrono::milliseconds(2);

// kFinishing has sent its status, and kCancelled has ended without. kOver waits only for its tags.
enum class Phase { kRequested, kOpen, kFinishing, kCancelled, kOver };
constexpr Move<Phase> kPhaseMoves[] = {{Phase::kRequested, Phase::kOpen},
                                       {Phase::kOpen, Phase::kFinishing},
                                       {Phase::kOpen, Phase::kCancelled},
                                       {Phase::kFinishing, Phase::kOver},
                                       {Phase::kCancelled, Phase::kOver}};

enum class Input { kIdle, kReading, kDigesting, kEnded };
constexpr Move<Input> kInputMoves[] = {{Input::kIdle, Input::kReading},
                                       {Input::kReading, Input::kIdle},
                                       {Input::kReading, Input::kEnded},
                                       {Input::kIdle, Input::kDigesting},
                                       {Input::kDigesting, Input::kIdle}};

enum class Output { kIdle, kWriting, kBroken };
constexpr Move<Output> kOutputMoves[] = {{Output::kIdle, Output::kWriting},
                                         {Output::kWriting, Output::kIdle},
                                         {Output::kWriting, Output::kBroken}};

}  // namespace

// One call, from the request for it until its last tag has come back.
class StreamLoop::Call {
 public:
  enum class Event { kStarted, kRead, kWritten, kFinished, kDone, kWoken };
  struct Tag {
    Call* call;
    Event event;
  };

  Call(StreamLoop& loop, const StreamMethod& method)
      : loop_(loop),
        method_(method),
        gatekeeper_(*method.gate),
        stream_(&context_),
        waker_(*loop.queue_, &woken_) {
    context_.AsyncNotifyWhenDone(&done_);
    method_.request(&context_, &stream_, loop_.queue_.get(), &started_);
  }

  // Returns false once the call can be deleted.
  bool Handle(Event event, bool ok) {
    switch (event) {
      case Event::kStarted:
        if (!ok) return false;  // The server is shutting down, and `done_` never comes.
        loop_.calls_.insert(new Call(loop_, method_));
        Admit();
        phase_.MoveTo(Phase::kOpen);
        break;
      case Event::kRead:
        input_.MoveTo(ok ? Input::kIdle : Input::kEnded);
        ok ? OnMessage() : OnEndOfInput();
        break;
      case Event::kWritten:
      case Event::kFinished:
        output_.MoveTo(ok ? Output::kIdle : Output::kBroken);
        break;
      case Event::kDone:
        phase_.MoveTo(phase_ == Phase::kOpen ? Phase::kCancelled : Phase::kOver);
        break;
      case Event::kWoken:
        waker_.Arrived();
        break;
    }
    if (phase_ == Phase::kOpen) Pump();
    if (phase_ == Phase::kOpen || phase_ == Phase::kFinishing) return true;
    if (input_ == Input::kReading || output_ == Output::kWriting) return true;
    session_.reset();
    if (phase_.MoveIf(Phase::kCancelled, Phase::kOver))
      gatekeeper_.End(context_, absl::CancelledError());
    return waker_.Close();
  }

  void Tick(Time now) {
    if (session_) session_->Tick(now);
    if (phase_ != Phase::kOpen || !refusal_.ok()) return;
    if (awaits_directory_) {
      Admit();
      return Pump();
    }
    refusal_ = !session_ && now - gatekeeper_.start() > loop_.attach_timeout_
                   ? absl::DeadlineExceededError("the stream did not attach within --stall_timeout")
                   : gatekeeper_.Recheck();
    if (!refusal_.ok()) Pump();
  }

 private:
  void Admit() {
    const absl::Status status = gatekeeper_.Admit(context_, kLookUpPatience);
    awaits_directory_ =
        absl::IsUnavailable(status) && Clock::now() < gatekeeper_.start() + kDirectoryPatience;
    if (!awaits_directory_) refusal_ = status;
  }

  void OnMessage() {
    if (phase_ == Phase::kFinishing || phase_ == Phase::kOver || !refusal_.ok()) return;
    const size_t bytes = buffer_.Length();
    absl::StatusOr<IncomingMessage> message = FromByteBuffer(buffer_, slices_);
    if (!message.ok()) {
      refusal_ = message.status();
    } else if (session_) {
      session_->Receive(*std::move(message));
    } else {
      refusal_ = Begin(*std::move(message));
    }
    if (refusal_.ok()) input_.MoveTo(Input::kDigesting);
    Digest();
    if (input_ != Input::kDigesting) return;
    absl::StatusOr<Headroom::Share> share =
        loop_.headroom_.TakeToWait(bytes + loop_.headroom_.window_bytes());
    refusal_ = share.status();
    share_ = std::move(share).value_or(nullptr);
  }

  absl::Status Begin(IncomingMessage first) {
    const auto request = NewMessage(*gatekeeper_.method().input_type());
    if (!request->ParseFromString(first.fields))
      return InvalidArgument("the message is not a valid ", request->GetDescriptor()->name());
    HEADRACE_RETURN_IF_ERROR(gatekeeper_.CheckFirst(*request));
    const auto start = [&](StreamSession::Wake wake) {
      return method_.start(gatekeeper_.caller(), std::move(first), std::move(wake));
    };
    const auto wake = [this] { waker_.Wake(); };
    Links::Claim claim = {MetadataOf(context_, kRingsMetadata),
                          MetadataOf(context_, kBulkMetadata)};
    const bool linked = !claim.ring_ticket.empty() || !claim.bulk_tickets.empty();
    if (const auto* push = dynamic_cast<const v1::PushRequest*>(request.get())) {
      claim.flow = RingPair::Flow::kPush;
      claim.channel = push->attach().channel();
    } else if (const auto* pop = dynamic_cast<const v1::PopRequest*>(request.get())) {
      claim.flow = RingPair::Flow::kPop;
      claim.channel = pop->attach().channel();
    } else if (linked) {
      return InvalidArgument("only a channel's streams have rings or bulk connections");
    }
    HEADRACE_ASSIGN_OR_RETURN(session_,
                              linked ? loop_.links_.Redeem(claim, start, wake) : start(wake));
    return absl::OkStatus();
  }

  void OnEndOfInput() {
    if (session_) {
      session_->EndOfInput();
    } else {
      refusal_.Update(InvalidArgument("the stream ended before it attached"));
    }
  }

  void Digest() {
    if (input_ != Input::kDigesting || !session_->Digest()) return;
    input_.MoveTo(Input::kIdle);
    slices_.clear();
    share_.reset();
  }

  void Pump() {
    if (awaits_directory_) return;
    if (!refusal_.ok() && session_) {
      session_->Refuse(refusal_);
      session_.reset();
      input_.MoveIf(Input::kDigesting, Input::kIdle);
    }
    Digest();
    if (refusal_.ok() && input_.MoveIf(Input::kIdle, Input::kReading))
      stream_.Read(&buffer_, &read_);
    if (output_ != Output::kIdle) return;
    if (!refusal_.ok()) return Finish(refusal_);
    if (!session_) return;
    // Read first: an outcome set by another thread may come with a last message.
    const std::optional<absl::Status> outcome = session_->Outcome();
    if (std::optional<OutgoingMessage> message = session_->Collect()) {
      output_.MoveTo(Output::kWriting);
      stream_.Write(ToByteBuffer(*std::move(message)), &written_);
    } else if (outcome) {
      Finish(*outcome);
    }
  }

  void Finish(const absl::Status& status) {
    phase_.MoveTo(Phase::kFinishing);
    output_.MoveTo(Output::kWriting);
    stream_.Finish(gatekeeper_.End(context_, status), &finished_);
  }

  StreamLoop& loop_;
  const StreamMethod& method_;
  Gatekeeper gatekeeper_;
  Tag started_{this, Event::kStarted}, read_{this, Event::kRead}, written_{this, Event::kWritten},
      finished_{this, Event::kFinished}, done_{this, Event::kDone}, woken_{this, Event::kWoken};
  grpc::ServerContext context_;
  RawStream stream_;
  Waker waker_;
  grpc::ByteBuffer buffer_;
  std::vector<grpc::Slice> slices_;
  Headroom::Share share_;
  std::unique_ptr<StreamSession> session_;
  absl::Status refusal_;
  bool awaits_directory_ = false;
  LifeCycle<kPhaseMoves> phase_;
  LifeCycle<kInputMoves> input_;
  LifeCycle<kOutputMoves> output_;
};

StreamLoop::StreamLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue,
                       std::vector<StreamMethod> methods, Links& links, Headroom& headroom,
                       Duration attach_timeout)
    : queue_(std::move(queue)),
      methods_(std::move(methods)),
      links_(links),
      headroom_(headroom),
      attach_timeout_(attach_timeout) {
  for (const StreamMethod& method : methods_) calls_.insert(new Call(*this, method));
  thread_ = std::thread([this] { Run(); });
}

StreamLoop::~StreamLoop() {
  thread_.join();
  queue_->Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
  }
}

void StreamLoop::Run() {
  Time next_tick = Clock::now() + kTickInterval;
  // gRPC reads every socket in these threads, but only while a queue is empty. Without this one, a
  // backlog of batches would hold up all other calls.
  grpc::CompletionQueue always_empty;
  Time next_poll = Clock::now();
  // Each method always has a call waiting, until the server shuts down.
  while (!calls_.empty()) {
    void* tag = nullptr;
    bool ok = false;
    const Time asked = Clock::now();
    const auto deadline = std::chrono::system_clock::now() + kTickInterval;
    if (queue_->AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT) {
      // It has just waited, and so has polled.
      if (const Time now = Clock::now(); now - asked > kPollInterval / 10)
        next_poll = now + kPollInterval;
      const auto [call, event] = *static_cast<Call::Tag*>(tag);
      if (!call->Handle(event, ok)) {
        calls_.erase(call);
        delete call;
      }
    }
    const Time now = Clock::now();
    if (now >= next_poll) {
      always_empty.AsyncNext(&tag, &ok, gpr_time_0(GPR_CLOCK_MONOTONIC));
      next_poll = Clock::now() + kPollInterval;
    }
    if (now >= next_tick) {
      next_tick = now + kTickInterval;
      for (Call* call : calls_) call->Tick(now);
      links_.Expire();
    }
  }
}

}  // namespace headrace::server
