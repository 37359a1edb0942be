#ifndef HEADRACE_SERVER_RPC_PASS_SERVICE_H_
#define HEADRACE_SERVER_RPC_PASS_SERVICE_H_

#include "headrace/v1/pass.grpc.pb.h"
#include "server/passes/pass_control.h"
#include "server/rpc/reply.h"
#include "server/rpc/watches.h"

namespace headrace::server {

class PassService final : public v1::PassService::Service {
 public:
  PassService(PassControl& passes, Watches& watches) : passes_(passes), watches_(watches) {}

  grpc::Status WatchPasses(grpc::ServerContext* context, const v1::WatchPassesRequest* request,
                           grpc::ServerWriter<v1::WatchPassesResponse>* writer) override {
    std::string sent;
    return watches_.Serve(*context, request->job(), [&](const v1::Snapshot& snapshot) {
      v1::WatchPassesResponse response = PassControl::Watched(snapshot);
      // A change to the dump rule is no news here.
      response.clear_revision();
      const std::string before = std::exchange(sent, response.SerializeAsString());
      response.set_revision(snapshot.own().revision());
      return sent == before || writer->Write(response);
    });
  }

  grpc::Status GetPass(grpc::ServerContext*, const v1::GetPassRequest* request,
                       v1::GetPassResponse* response) override {
    return Reply(passes_.Get(*request), response);
  }
  grpc::Status ListPasses(grpc::ServerContext*, const v1::ListPassesRequest* request,
                          v1::ListPassesResponse* response) override {
    return Reply(passes_.List(*request), response);
  }
  grpc::Status SetPasses(grpc::ServerContext*, const v1::SetPassesRequest* request,
                         v1::SetPassesResponse* response) override {
    return Reply(passes_.Set(*request), response);
  }
  grpc::Status ResetPasses(grpc::ServerContext*, const v1::ResetPassesRequest* request,
                           v1::ResetPassesResponse* response) override {
    return Reply(passes_.Reset(*request), response);
  }
  grpc::Status ImportPasses(grpc::ServerContext*, const v1::ImportPassesRequest* request,
                            v1::ImportPassesResponse* response) override {
    return Reply(passes_.Import(*request), response);
  }
  grpc::Status ExportPasses(grpc::ServerContext*, const v1::ExportPassesRequest* request,
                            v1::ExportPassesResponse* response) override {
    return Reply(passes_.Export(*request), response);
  }
  grpc::Status RegisterPasses(grpc::ServerContext*, const v1::RegisterPassesRequest* request,
                              v1::RegisterPassesResponse* response) override {
    return Reply(passes_.Register(*request), response);
  }
  grpc::Status CopyPasses(grpc::ServerContext*, const v1::CopyPassesRequest* request,
                          v1::CopyPassesResponse* response) override {
    return Reply(passes_.Copy(*request), response);
  }

 private:
  PassControl& passes_;
  Watches& watches_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_PASS_SERVICE_H_
