#include "server/rpc/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "core/rpc/grpc_setup.h"
#include "server/rpc/channel_service.h"
#include "server/rpc/daemon_service.h"
#include "server/rpc/dump_service.h"
#include "server/rpc/health_service.h"
#include "server/rpc/job_service.h"
#include "server/rpc/pass_service.h"
#include "server/rpc/proposal_service.h"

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
  Parts(const Options& options, Features& features)
      : watches(*features.settings),
        channels(*features.channels),
        daemon(*features.channels, options.state_dir, options.socket_path),
        jobs(*features.jobs, *features.dumps, watches),
        dumps(features),
        passes(*features.passes, watches),
        proposals(*features.advisor),
        health(*features.channels,
               {v1::ChannelService::service_full_name(), v1::DaemonService::service_full_name(),
                v1::JobService::service_full_name(), v1::DumpService::service_full_name(),
                v1::PassService::service_full_name(), v1::ProposalService::service_full_name()}) {}

  Watches watches;
  ChannelService channels;
  DaemonService daemon;
  JobService jobs;
  DumpService dumps;
  PassService passes;
  ProposalService proposals;
  HealthService health;
  std::unique_ptr<grpc::Server> server;
  std::vector<std::unique_ptr<StreamLoop>> loops;
};

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const Options& options,
                                                            Features& features) {
  StartGrpc();
  auto parts = std::make_unique<Parts>(options, features);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Configure(builder, options.peer_timeout);
  Address bound = options.listen;
  builder.AddListeningPort(bound.ToString(), grpc::InsecureServerCredentials(), &bound.port);
  builder.RegisterService(&parts->channels);
  builder.RegisterService(&parts->daemon);
  builder.RegisterService(&parts->jobs);
  builder.RegisterService(&parts->dumps);
  builder.RegisterService(&parts->passes);
  builder.RegisterService(&parts->proposals);
  builder.RegisterService(&parts->health);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(options.data_threads);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  parts->server = builder.BuildAndStart();
  if (!parts->server) return options.listen.InUse("--listen");
  std::vector<StreamMethod> methods = parts->channels.StreamMethods();
  methods.push_back(parts->jobs.RankMethod());
  for (auto& queue : queues) {
    parts->loops.push_back(std::make_unique<StreamLoop>(std::move(queue), methods));
  }

  return std::unique_ptr<RpcServer>(new RpcServer(std::move(parts), std::move(bound)));
}

RpcServer::RpcServer(std::unique_ptr<Parts> parts, Address address)
    : parts_(std::move(parts)), address_(std::move(address)) {}

RpcServer::~RpcServer() {
  parts_->watches.Close();
  parts_->server->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
}

}  // namespace headrace::server
