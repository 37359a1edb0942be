#include "server/rpc/channel_service.h"

#include "core/rpc/grpc_status.h"
#include "server/channel/pop_session.h"
#include "server/channel/push_session.h"
#include "server/rpc/reply.h"

namespace headrace::server {

std::vector<StreamMethod> ChannelService::StreamMethods() {
  return {
      {[this](auto* context, auto* stream, auto* queue, void* tag) {
         RequestPush(context, stream, queue, queue, tag);
       },
       std::bind_front(&PushSession::Start, std::ref(registry_))},
      {[this](auto* context, auto* stream, auto* queue, void* tag) {
         RequestPop(context, stream, queue, queue, tag);
       },
       std::bind_front(&PopSession::Start, std::ref(registry_))},
  };
}

grpc::Status ChannelService::CreateChannel(grpc::ServerContext*,
                                           const v1::CreateChannelRequest* request,
                                           v1::CreateChannelResponse* response) {
  return Reply(registry_.Create(*request), response);
}

grpc::Status ChannelService::ListChannels(grpc::ServerContext*,
                                          const v1::ListChannelsRequest* request,
                                          v1::ListChannelsResponse* response) {
  *response = registry_.List(*request);
  return grpc::Status::OK;
}

grpc::Status ChannelService::GetChannel(grpc::ServerContext*, const v1::GetChannelRequest* request,
                                        v1::GetChannelResponse* response) {
  return Reply(registry_.Get(request->name()), response->mutable_channel());
}

grpc::Status ChannelService::DeleteChannel(grpc::ServerContext*,
                                           const v1::DeleteChannelRequest* request,
                                           v1::DeleteChannelResponse*) {
  return ToGrpc(registry_.Delete(request->name()));
}

grpc::Status ChannelService::RemoveGroup(grpc::ServerContext*,
                                         const v1::RemoveGroupRequest* request,
                                         v1::RemoveGroupResponse*) {
  return ToGrpc(PopSession::RemoveGroup(registry_, *request));
}

}  // namespace headrace::server
