#ifndef HEADRACE_SERVER_RPC_DAEMON_SERVICE_H_
#define HEADRACE_SERVER_RPC_DAEMON_SERVICE_H_

#include <unistd.h>

#include <string>

#include "core/base/version.h"
#include "headrace/v1/daemon.grpc.pb.h"
#include "server/channel/registry.h"

namespace headrace::server {

class DaemonService final : public v1::DaemonService::Service {
 public:
  DaemonService(Registry& registry, std::string state_dir, std::string socket_path)
      : registry_(registry),
        state_dir_(std::move(state_dir)),
        socket_path_(std::move(socket_path)) {}

  grpc::Status GetStatus(grpc::ServerContext*, const v1::GetStatusRequest*,
                         v1::GetStatusResponse* response) override {
    response->set_version(kVersion);
    response->set_instance_id(registry_.instance_id());
    response->set_pid(getpid());
    response->set_uptime_seconds(Seconds(Clock::now() - started_));
    response->set_state_dir(state_dir_);
    response->set_socket_path(socket_path_);
    response->set_memory_limit_bytes(registry_.options().memory_limit_bytes);
    response->set_memory_reserved_bytes(registry_.reserved_bytes());
    response->set_channel_count(registry_.size());
    return grpc::Status::OK;
  }

 private:
  Registry& registry_;
  const std::string state_dir_;
  const std::string socket_path_;
  const Time started_ = Clock::now();
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_DAEMON_SERVICE_H_
