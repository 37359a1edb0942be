#ifndef HEADRACE_SERVER_RPC_CHANNEL_SERVICE_H_
#define HEADRACE_SERVER_RPC_CHANNEL_SERVICE_H_

#include <vector>

#include "headrace/v1/channel.grpc.pb.h"
#include "server/channel/registry.h"
#include "server/rpc/stream_loop.h"

namespace headrace::server {

class ChannelService final
    : public v1::ChannelService::WithRawMethod_Push<
          v1::ChannelService::WithRawMethod_Pop<v1::ChannelService::Service>> {
 public:
  explicit ChannelService(Registry& registry) : registry_(registry) {}

  // Push and Pop, for a StreamLoop to serve.
  std::vector<StreamMethod> StreamMethods();

  grpc::Status CreateChannel(grpc::ServerContext*, const v1::CreateChannelRequest* request,
                             v1::CreateChannelResponse* response) override;
  grpc::Status ListChannels(grpc::ServerContext*, const v1::ListChannelsRequest* request,
                            v1::ListChannelsResponse* response) override;
  grpc::Status GetChannel(grpc::ServerContext*, const v1::GetChannelRequest* request,
                          v1::GetChannelResponse* response) override;
  grpc::Status DeleteChannel(grpc::ServerContext*, const v1::DeleteChannelRequest* request,
                             v1::DeleteChannelResponse*) override;
  grpc::Status RemoveGroup(grpc::ServerContext*, const v1::RemoveGroupRequest* request,
                           v1::RemoveGroupResponse*) override;

 private:
  Registry& registry_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_CHANNEL_SERVICE_H_
