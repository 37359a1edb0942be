#ifndef HEADRACE_SERVER_RPC_HEALTH_SERVICE_H_
#define HEADRACE_SERVER_RPC_HEALTH_SERVICE_H_

#include <atomic>

#include "absl/status/status.h"
#include "server/channel/registry.h"
#include "server/rpc/blocking_call.h"

// gRPC's own health service starts the callback API's pollers, which then take over the data
// streams' sockets at the cost of a thread switch for each read.
namespace headrace::server {

const google::protobuf::ServiceDescriptor& HealthService();

absl::Status ServeHealthCheck(Registry& channels, BlockingCall& call);
absl::Status ServeHealthWatch(Registry& channels, const std::atomic<bool>& stopping,
                              BlockingCall& call);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_HEALTH_SERVICE_H_
