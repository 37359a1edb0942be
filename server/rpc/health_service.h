#ifndef HEADRACE_SERVER_RPC_HEALTH_SERVICE_H_
#define HEADRACE_SERVER_RPC_HEALTH_SERVICE_H_

#include <string>
#include <vector>

#include "server/access/slots.h"
#include "server/channel/registry.h"
#include "server/rpc/health.grpc.pb.h"

namespace headrace::server {

// gRPC's own health service starts the callback API's pollers, which then take
// over the data streams' sockets at the cost of a thread switch for each read.
// It takes no token, as probes have none.
class HealthService final : public grpc::health::v1::Health::Service {
 public:
  static constexpr int kMaxWatches = 32;

  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

  HealthService(Registry& registry, std::vector<std::string> services)
      : registry_(registry), services_(std::move(services)) {}

  grpc::Status Check(grpc::ServerContext*, const Request* request, Response* response) override;
  grpc::Status Watch(grpc::ServerContext* context, const Request* request,
                     grpc::ServerWriter<Response>* writer) override;

 private:
  Response::ServingStatus StatusOf(const std::string& service) const;

  Registry& registry_;
  const std::vector<std::string> services_;
  Slots watches_{kMaxWatches, "health watches"};
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_HEALTH_SERVICE_H_
