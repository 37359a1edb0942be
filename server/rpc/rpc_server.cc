#include "server/rpc/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "core/rpc/grpc_setup.h"
#include "server/api/features.h"
#include "server/rpc/reflection_limit.h"
#include "server/rpc/services.h"
#include "server/rpc/tls_credentials.h"

namespace headrace::server {
namespace {

// Time for the streams' last statuses to leave before they are cancelled.
constexpr auto kShutdownGrace = std::chrono::milliseconds(500);

// Well above what the call limits allow together, so that a refusal always finds a thread.
constexpr int kMaxControlThreads = 2048;
// gRPC holds a whole message before it checks the size. This far past the headroom, it ends
// streams.
constexpr size_t kMoreBufferBytes = 4 * kGiB;
// Further calls on a connection wait in the client.
constexpr int kMaxCallsPerConnection = 512;
constexpr int kHandshakeTimeoutMs = 10'000;
constexpr int kIdleConnectionMs = 600'000;

void Configure(grpc::ServerBuilder& builder, Duration peer_timeout, const Headroom& headroom) {
  const auto timeout_ms = static_cast<int>(Seconds(peer_timeout) * 1000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, timeout_ms / 3);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, timeout_ms - timeout_ms / 3);
  builder.AddChannelArgument(kPingTimeoutArgument, timeout_ms - timeout_ms / 3);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeTimeoutMs);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleConnectionMs);
  // Left to itself, gRPC reads 16 MiB ahead on every stream.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, headroom.window_bytes());
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, static_cast<int>(kPushMessageBytes));
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .SetMaxThreads(kMaxControlThreads)
                               .Resize(headroom.size() + kMoreBufferBytes));
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // gRPC inflates a message before it checks the size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
}

}  // namespace

struct RpcServer::Parts {
  Parts(const Options& options, const Api& api, Access access)
      : observer(options.observer),
        credentials(options.certificates ? std::make_shared<TlsCredentials>(*options.certificates)
                                         : grpc::InsecureServerCredentials()),
        watchdog(options.stall_timeout),
        services(api, std::move(access), observer, watchdog, options.max_streams) {}

  const CallObserver observer;
  const std::shared_ptr<grpc::ServerCredentials> credentials;
  Watchdog watchdog;
  Services services;
  std::unique_ptr<grpc::Server> server;
  std::vector<std::unique_ptr<StreamLoop>> loops;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
  std::unique_ptr<Listener> listener;
};

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(std::unique_ptr<Listener> listener,
                                                            const Options& options, const Api& api,
                                                            const Tokens& tokens, Links& links) {
  StartGrpc();
  auto parts = std::make_unique<Parts>(options, api,
                                       Access{tokens, options.local_users, listener->places()});
  parts->listener = std::move(listener);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Headroom& headroom = api.features.channels->headroom();
  Configure(builder, options.peer_timeout, headroom);
  parts->acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, parts->credentials);
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(std::make_unique<ReflectionLimit>(parts->watchdog));
  builder.experimental().SetInterceptorCreators(std::move(interceptors));
  parts->services.RegisterWith(builder);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(options.data_threads);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  parts->server = builder.BuildAndStart();
  if (!parts->server) return absl::InternalError("gRPC's server did not start; it has logged why");
  for (auto& queue : queues) {
    parts->loops.push_back(std::make_unique<StreamLoop>(std::move(queue),
                                                        parts->services.stream_methods(), links,
                                                        headroom, options.stall_timeout));
  }
  parts->listener->AwaitFirstBytes();
  parts->listener->Start(
      [&acceptor = *parts->acceptor, &links, certificates = options.certificates](
          int listening, int socket, const std::string& peer) {
        if (TakeBulkPreface(socket)) {
          links.OfferBulk(Descriptor(socket), peer, certificates);
          return false;
        }
        grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
        connection.listener_fd = listening;
        connection.fd = socket;
        acceptor.HandleNewConnection(&connection);
        return true;
      });
  return std::unique_ptr<RpcServer>(new RpcServer(std::move(parts)));
}

RpcServer::RpcServer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

RpcServer::~RpcServer() {
  parts_->listener.reset();
  parts_->services.Close();
  parts_->server->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
}

const Address& RpcServer::address() const { return parts_->listener->address(); }

}  // namespace headrace::server
