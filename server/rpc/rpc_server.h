#ifndef HEADRACE_SERVER_RPC_RPC_SERVER_H_
#define HEADRACE_SERVER_RPC_RPC_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/clock.h"
#include "server/address.h"
#include "server/features.h"

namespace headrace::server {

// Serves the API, health and reflection over gRPC until it is destroyed.
class RpcServer {
 public:
  struct Options {
    Address listen;
    // Threads that carry the data streams.
    int data_threads = 1;
    // A silent peer is given up within this time.
    Duration peer_timeout = std::chrono::seconds(15);
    // For GetStatus to report.
    std::string state_dir;
    std::string socket_path;
  };

  // `features` must outlive the server.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const Options& options,
                                                          Features& features);
  ~RpcServer();

  // With the port that was bound.
  const Address& address() const { return address_; }

 private:
  struct Parts;

  RpcServer(std::unique_ptr<Parts> parts, Address address);

  const std::unique_ptr<Parts> parts_;
  const Address address_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_RPC_SERVER_H_
