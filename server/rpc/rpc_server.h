#ifndef HEADRACE_SERVER_RPC_RPC_SERVER_H_
#define HEADRACE_SERVER_RPC_RPC_SERVER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "core/base/clock.h"
#include "server/access/certificates.h"
#include "server/access/local_users.h"
#include "server/access/tokens.h"
#include "server/api/api.h"
#include "server/base/listener.h"
#include "server/rpc/links.h"

namespace headrace::server {

// Serves the API, health and reflection over gRPC until it is destroyed.
class RpcServer {
 public:
  struct Options {
    // Null for no TLS.
    const Certificates* certificates = nullptr;
    // Null to serve every local user.
    LocalUsers* local_users = nullptr;
    // Threads that carry the data streams.
    int data_threads = 1;
    // A silent peer is given up within this time.
    Duration peer_timeout = std::chrono::seconds(15);
    // A call is ended when it has waited this long for its client.
    Duration stall_timeout = std::chrono::seconds(30);
    // Of producers, consumers and ranks.
    int max_streams = 8192;
    // Hears of each call that has ended. It must not wait.
    std::function<void(const google::protobuf::MethodDescriptor&, absl::StatusCode, Duration)>
        observer;
  };

  // The references and what the options point to must outlive the server.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(std::unique_ptr<Listener> listener,
                                                          const Options& options, const Api& api,
                                                          const Tokens& tokens, Links& links);
  ~RpcServer();

  // With the port that was bound.
  const Address& address() const;

 private:
  struct Parts;

  explicit RpcServer(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_RPC_SERVER_H_
