#include "client/connection.h"

#include <glog/logging.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <thread>

#include "client/fork_guard.h"
#include "core/base/status.h"
#include "core/rpc/grpc_setup.h"
#include "core/rpc/grpc_status.h"
#include "core/wire/slice_codec.h"

namespace headrace {
namespace {

constexpr int kKeepaliveTimeMs = 5000;
constexpr int kConnectTimeoutMs = 8000;
constexpr auto kCallTimeout = std::chrono::seconds(30);

}  // namespace

Time DeadlineAfter(absl::Duration timeout) {
  if (timeout > absl::Hours(24 * 365 * 10)) return kNever;
  return Clock::now() + absl::ToChronoNanoseconds(std::max(timeout, absl::ZeroDuration()));
}

Connection::Connection(std::string address, ClientOptions options)
    : address_(std::move(address)), options_(std::move(options)) {}

std::shared_ptr<grpc::Channel> Connection::Dial() const {
  WatchForForks();
  StartGrpc();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveTimeMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Despite its name, this bounds one attempt to connect.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  // An $http_proxy is meant for the web, not for a host's tensors.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  return grpc::CreateCustomChannel("dns:///" + address_, grpc::InsecureChannelCredentials(),
                                   arguments);
}

absl::Status Connection::Call(const std::string& method, const google::protobuf::Message& request,
                              google::protobuf::Message* response) {
  HEADRACE_RETURN_IF_ERROR(CheckNotForked());
  std::shared_ptr<grpc::Channel> channel;
  {
    MutexLock lock(mutex_);
    channel = control_;
  }
  const auto interrupted = [this] { return Interrupted(); };
  absl::Status status = absl::UnavailableError("");
  if (channel) status = Call(channel, method, request, response, interrupted);
  if (!absl::IsUnavailable(status)) return status;
  // An idle connection may have died unnoticed, and gRPC would back off before the next.
  channel = Dial();
  status = Call(channel, method, request, response, interrupted);
  MutexLock lock(mutex_);
  control_ = absl::IsUnavailable(status) ? nullptr : channel;
  return status;
}

absl::Status Connection::Call(const std::shared_ptr<grpc::Channel>& channel,
                              const std::string& method, const google::protobuf::Message& request,
                              google::protobuf::Message* response,
                              absl::FunctionRef<bool()> cancelled) const {
  using google::protobuf::Message;
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kCallTimeout);
  grpc::TemplatedGenericStub<Message, Message> stub(channel);
  const auto call = stub.PrepareUnaryCall(&context, method, request, &queue);
  grpc::Status result;
  call->StartCall();
  call->Finish(response, &result, &result);
  void* tag = nullptr;
  bool ok = false;
  bool gave_up = false;
  while (queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + kPollInterval) !=
         grpc::CompletionQueue::GOT_EVENT) {
    if (!gave_up && (gave_up = cancelled())) context.TryCancel();
  }
  if (gave_up) return absl::CancelledError("interrupted");
  const absl::Status status = FromGrpc(result);
  if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status)) return status;
  return absl::UnavailableError(absl::StrCat("no daemon answers at ", address_,
                                             "; start headraced there, or check the address (",
                                             status.message(), ")"));
}

absl::Status Connection::Retry(absl::Duration wait,
                               absl::FunctionRef<absl::Status()> attempt) const {
  const Time start = Clock::now();
  const Time deadline = DeadlineAfter(wait);
  Duration log_after = kLongWait;
  while (true) {
    absl::Status status = attempt();
    const Time now = Clock::now();
    if ((!absl::IsNotFound(status) && !absl::IsUnavailable(status)) || now >= deadline)
      return status;
    if (now - start >= log_after) {
      Log(absl::StrCat("still waiting: ", status.message()));
      log_after *= 2;
    }
    std::this_thread::sleep_for(std::min(deadline - now, kPollInterval / 2));
    if (Interrupted()) return absl::CancelledError("interrupted");
  }
}

void Connection::Log(absl::string_view message) const {
  if (options_.log) return options_.log(message);
  LOG(WARNING) << message;
}

}  // namespace headrace
