#include "client/stream/stream_driver.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "client/stream/client_link.h"
#include "client/stream/open_link.h"
#include "core/base/status.h"
#include "core/rpc/byte_buffer.h"
#include "core/rpc/grpc_status.h"
#include "core/rpc/waker.h"

namespace headrace {
namespace {

constexpr Duration kIdleInterval = std::chrono::seconds(1);
// How long after its link a stream must end. The daemon may not know that the link is lost.
constexpr Duration kStatusPatience = std::chrono::seconds(6);
// Beside a link, the daemon's pings are answered this often.
constexpr Duration kGrpcInterval = std::chrono::milliseconds(500);

// Their addresses are the completion queue's tags.
char wake_tag, write_tag, read_tag, finish_tag;

absl::Status StatusOf(const grpc::Status& result, const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto named = trailers.find(kReasonMetadata); named != trailers.end()) {
    const Reason reason = ParseReason({named->second.data(), named->second.size()});
    if (reason != Reason::kNone) return MakeError(reason, result.error_message());
  }
  return FromGrpc(result);
}

}  // namespace

class StreamDriver::Loop {
 public:
  Loop(std::shared_ptr<Connection> connection, std::string method, StreamProtocol& protocol)
      : connection_(std::move(connection)), method_(std::move(method)), protocol_(protocol) {}

  void Start() {
    thread_ = std::thread([this] { Run(); });
  }

  void Wake() { on_link_ ? link_.Ring() : waker_.Wake(); }
  void SendSoonest() { on_link_ ? link_.SendOrRing(protocol_) : waker_.Wake(); }
  bool stopping() const { return stopping_; }
  Connection& connection() const { return *connection_; }

  absl::StatusOr<v1::GetStatusResponse> GetStatus() {
    v1::GetStatusResponse daemon;
    HEADRACE_RETURN_IF_ERROR(connection_->Call(
        channel_, "/headrace.v1.DaemonService/GetStatus", v1::GetStatusRequest(), &daemon,
        [this] { return stopping(); }, &peer_));
    return daemon;
  }

  void Stop() {
    stopping_ = true;
    Wake();
    std::call_once(stopped_, [this] {
      if (thread_.joinable()) thread_.join();
      waker_.Close();
      queue_.Shutdown();
      void* tag = nullptr;
      for (bool ok = false; queue_.Next(&tag, &ok);) {
      }
    });
  }

 private:
  struct Event {
    void* tag = nullptr;
    bool ok = false;
  };

  void Run() {
    // Signals are for the application's threads.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    while (const std::optional<Duration> pause = protocol_.Disconnected(RunCall())) {
      channel_.reset();
      for (const Time until = Clock::now() + *pause; !stopping_ && Clock::now() < until;)
        Next(until);
    }
    channel_.reset();
  }

  absl::Status RunCall() {
    if (stopping_) return absl::CancelledError();
    channel_ = connection_->Dial();
    HEADRACE_ASSIGN_OR_RETURN(std::optional<OutgoingMessage> first, protocol_.Attach());
    grpc::ClientContext context;
    connection_->Sign(context);
    const bool linked = OpenLink(context);
    const auto stream = grpc::GenericStub(channel_).PrepareCall(&context, method_, &queue_);
    stream->StartCall(&write_tag);

    grpc::ByteBuffer received;
    absl::Status own_error;
    bool writing = true;
    bool reading = false;
    bool can_write = true;
    bool can_read = true;
    while (writing || can_read) {
      Time ask_again = Clock::now() + kIdleInterval;
      if (!writing && can_write && own_error.ok() && (first || !linked)) {
        std::optional<OutgoingMessage> message =
            first ? std::exchange(first, std::nullopt) : protocol_.Compose(ask_again);
        writing = message.has_value();
        if (writing) stream->Write(ToByteBuffer(*std::move(message)), &write_tag);
      }
      if (!reading && can_read && !(first && writing)) {
        reading = true;
        stream->Read(&received, &read_tag);
      }
      absl::Status error;
      const bool carries = linked && !writing && reading && own_error.ok();
      const auto [tag, ok] = carries ? NextBeside(error) : Next(ask_again);
      if (stopping_) error.Update(absl::CancelledError());
      if (tag == &write_tag) {
        writing = false;
        can_write = ok;
      } else if (tag == &read_tag) {
        reading = false;
        can_read = ok;
        if (ok && own_error.ok()) error.Update(Deliver(received));
      }
      if (own_error.ok() && !error.ok()) {
        own_error = error;
        context.TryCancel();
      }
    }

    if (own_error.ok()) own_error = link_.Drain(protocol_);
    link_.Use(nullptr);

    grpc::Status result;
    stream->Finish(&result, &finish_tag);
    while (Next(Clock::now() + kIdleInterval).tag != &finish_tag) {
      if (stopping_) context.TryCancel();
    }
    // A daemon that has restarted no longer knows who has reached its socket.
    if (own_error.ok() && connection_->Knock(context))
      return absl::UnavailableError(result.error_message());
    return own_error.ok() ? StatusOf(result, context) : own_error;
  }

  absl::Status Deliver(grpc::ByteBuffer& received) {
    std::vector<grpc::Slice> slices;
    HEADRACE_ASSIGN_OR_RETURN(IncomingMessage message, FromByteBuffer(received, slices));
    return protocol_.Handle(std::move(message));
  }

  // Returns whether the call has one.
  bool OpenLink(grpc::ClientContext& context) {
    const std::filesystem::path folder = protocol_.RingFolder();
    const int connections = protocol_.BulkConnections();
    if ((folder.empty() && connections == 0) || !link_.Prepare()) return false;
    const auto flow = method_.ends_with("/Push") ? RingPair::Flow::kPush : RingPair::Flow::kPop;
    absl::StatusOr<OfferedLink> offered =
        folder.empty() ? DialBulk(*connection_, peer_, connections, [this] { return stopping(); })
                       : FetchRings(folder, flow);
    if (folder.empty()) protocol_.NoteDial(offered.status());
    if (!offered.ok()) return false;
    context.AddMetadata(offered->key, offered->tickets);
    protocol_.UseLink(offered->link->carriage());
    link_.Use(std::move(offered->link));
    return true;
  }

  // Carries the link's messages, until gRPC has an event or it sets `error`.
  Event NextBeside(absl::Status& error) {
    if (link_.open()) {
      on_link_ = true;
      // A call that is refused before it has taken its link does not close it.
      const Time look_at_grpc =
          Clock::now() + (link_.answered() ? kGrpcInterval : kPollInterval / 5);
      while (error.ok() && link_.open() && !stopping_ && Clock::now() < look_at_grpc)
        error = link_.Carry(protocol_, look_at_grpc);
      on_link_ = false;
      link_lost_at_ = Clock::now();
    }
    // Once the daemon has closed the link, the stream's status is on its way.
    const bool awaits_status = error.ok() && !link_.open() && !stopping_;
    const Time deadline = link_lost_at_ + kStatusPatience;
    const Event event = Next(awaits_status ? deadline : Clock::now());
    if (awaits_status && event.tag == nullptr && Clock::now() >= deadline)
      error = absl::UnavailableError("the connection that carried the batches has ended");
    return event;
  }

  // No tag if the deadline came first.
  Event Next(Time deadline) {
    const auto left =
        std::chrono::duration_cast<std::chrono::microseconds>(deadline - Clock::now());
    Event event;
    queue_.AsyncNext(&event.tag, &event.ok, gpr_time_from_micros(left.count(), GPR_TIMESPAN));
    if (event.tag == &wake_tag) waker_.Arrived();
    return event;
  }

  const std::shared_ptr<Connection> connection_;
  const std::string method_;
  StreamProtocol& protocol_;
  std::shared_ptr<grpc::Channel> channel_;
  grpc::CompletionQueue queue_;
  Waker waker_{queue_, &wake_tag};
  ClientLink link_;
  std::string peer_;
  Time link_lost_at_;
  std::atomic<bool> on_link_ = false;
  std::atomic<bool> stopping_ = false;
  std::once_flag stopped_;
  std::thread thread_;
};

StreamDriver::StreamDriver(std::shared_ptr<Connection> connection, std::string method,
                           StreamProtocol& protocol)
    : loop_(std::make_unique<Loop>(std::move(connection), std::move(method), protocol)) {}

StreamDriver::~StreamDriver() { Stop(); }

void StreamDriver::Start() { loop_->Start(); }
void StreamDriver::Wake() { loop_->Wake(); }
void StreamDriver::SendSoonest() { loop_->SendSoonest(); }
void StreamDriver::Stop() { loop_->Stop(); }
bool StreamDriver::stopping() const { return loop_->stopping(); }
absl::StatusOr<v1::GetStatusResponse> StreamDriver::GetStatus() { return loop_->GetStatus(); }
bool StreamDriver::DaemonIsSilent() { return loop_->connection().IsSilent(); }

}  // namespace headrace
