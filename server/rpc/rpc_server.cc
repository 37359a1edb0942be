#include "server/rpc/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "absl/strings/numbers.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/rpc/grpc_setup.h"
#include "server/rpc/channel_service.h"
#include "server/rpc/daemon_service.h"
#include "server/rpc/health_service.h"

namespace headrace::server {
namespace {

// Time for the streams' last statuses to leave before they are cancelled.
constexpr auto kShutdownGrace = std::chrono::milliseconds(500);

// Each call that is not a data stream has a thread while it lasts.
constexpr int kMaxControlThreads = 1024;

void Configure(grpc::ServerBuilder& builder, Duration peer_timeout) {
  const auto timeout_ms = static_cast<int>(Seconds(peer_timeout) * 1000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, timeout_ms / 3);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, timeout_ms - timeout_ms / 3);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  // With it, a second daemon would silently share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxControlThreads));
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // gRPC inflates a message before it checks the size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
}

}  // namespace

struct RpcServer::Parts {
  ChannelService channels;
  DaemonService daemon;
  HealthService health{
      {v1::ChannelService::service_full_name(), v1::DaemonService::service_full_name()}};
  std::unique_ptr<grpc::Server> server;
  std::vector<std::unique_ptr<StreamLoop>> loops;
};

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const Options& options,
                                                            Registry& registry) {
  const size_t colon = options.listen.rfind(':');
  int port = 0;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(options.listen.substr(colon + 1), &port) || port < 0 || port > 65535) {
    return InvalidArgument("cannot listen on ", Quote(options.listen),
                           ": write it as HOST:PORT, such as 127.0.0.1:7411");
  }
  StartGrpc();
  std::unique_ptr<Parts> parts(new Parts{
      ChannelService(registry), DaemonService(registry, options.state_dir, options.socket_path)});
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Configure(builder, options.peer_timeout);
  builder.AddListeningPort(options.listen, grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&parts->channels);
  builder.RegisterService(&parts->daemon);
  builder.RegisterService(&parts->health);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(options.data_threads);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  parts->server = builder.BuildAndStart();
  if (!parts->server) {
    return FailedPrecondition("cannot listen on ", options.listen,
                              ": the port is already in use, or the address is not this host's. "
                              "Stop the other program or choose another --listen");
  }
  for (auto& queue : queues) {
    parts->loops.push_back(
        std::make_unique<StreamLoop>(std::move(queue), parts->channels.StreamMethods()));
  }

  return std::unique_ptr<RpcServer>(
      new RpcServer(std::move(parts), absl::StrCat(options.listen.substr(0, colon), ":", port)));
}

RpcServer::RpcServer(std::unique_ptr<Parts> parts, std::string address)
    : parts_(std::move(parts)), address_(std::move(address)) {}

RpcServer::~RpcServer() {
  parts_->server->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
}

void RpcServer::ReportStopping() { parts_->health.ReportStopping(); }

}  // namespace headrace::server
