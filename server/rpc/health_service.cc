#include "server/rpc/health_service.h"

#include <algorithm>
#include <thread>

#include "core/base/names.h"
#include "core/rpc/grpc_status.h"

namespace headrace::server {

grpc::Status HealthService::Check(grpc::ServerContext*, const Request* request,
                                  Response* response) {
  response->set_status(StatusOf(request->service()));
  if (response->status() != Response::SERVICE_UNKNOWN) return grpc::Status::OK;
  return ToGrpc(UnknownName("service", request->service(), services_));
}

grpc::Status HealthService::Watch(grpc::ServerContext* context, const Request* request,
                                  grpc::ServerWriter<Response>* writer) {
  const absl::StatusOr<Slots::Slot> slot = watches_.Take({});
  if (!slot.ok()) return ToGrpc(slot.status());
  Response told;
  while (!context->IsCancelled()) {
    if (const auto status = StatusOf(request->service()); status != told.status()) {
      told.set_status(status);
      if (!writer->Write(told)) break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return grpc::Status::CANCELLED;
}

HealthService::Response::ServingStatus HealthService::StatusOf(const std::string& service) const {
  if (!service.empty() &&
      std::find(services_.begin(), services_.end(), service) == services_.end()) {
    return Response::SERVICE_UNKNOWN;
  }
  return registry_.draining() ? Response::NOT_SERVING : Response::SERVING;
}

}  // namespace headrace::server
