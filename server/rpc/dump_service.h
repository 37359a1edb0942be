#ifndef HEADRACE_SERVER_RPC_DUMP_SERVICE_H_
#define HEADRACE_SERVER_RPC_DUMP_SERVICE_H_

#include "headrace/v1/dump.grpc.pb.h"
#include "server/features.h"
#include "server/rpc/reply.h"

namespace headrace::server {

class DumpService final : public v1::DumpService::Service {
 public:
  explicit DumpService(Features& features);

  grpc::Status SetDumpRule(grpc::ServerContext*, const v1::SetDumpRuleRequest* request,
                           v1::SetDumpRuleResponse* response) override {
    return Reply(features_.dumps->Set(*request), response);
  }
  grpc::Status UpdateDumpRule(grpc::ServerContext*, const v1::UpdateDumpRuleRequest* request,
                              v1::UpdateDumpRuleResponse* response) override {
    return Reply(features_.dumps->Update(*request), response);
  }
  grpc::Status GetDumpRule(grpc::ServerContext*, const v1::GetDumpRuleRequest* request,
                           v1::GetDumpRuleResponse* response) override {
    return Reply(features_.dumps->Get(*request), response);
  }
  grpc::Status CheckDump(grpc::ServerContext*, const v1::CheckDumpRequest* request,
                         v1::CheckDumpResponse* response) override {
    return Reply(features_.dumps->Check(*request), response);
  }
  grpc::Status GetDumpStatus(grpc::ServerContext*, const v1::GetDumpStatusRequest* request,
                             v1::GetDumpStatusResponse* response) override {
    return Reply(features_.dumps->Status(*request), response);
  }
  grpc::Status ListDumps(grpc::ServerContext*, const v1::ListDumpsRequest* request,
                         v1::ListDumpsResponse* response) override {
    return Reply(features_.dumps->List(*request), response);
  }
  grpc::Status ListDumpFiles(grpc::ServerContext*, const v1::ListDumpFilesRequest* request,
                             v1::ListDumpFilesResponse* response) override {
    return Reply(features_.dump_dir->ListFiles(*request), response);
  }
  grpc::Status ReadDumpFile(grpc::ServerContext*, const v1::ReadDumpFileRequest* request,
                            v1::ReadDumpFileResponse* response) override {
    return Reply(features_.dump_dir->Read(*request), response);
  }
  grpc::Status DeleteDumps(grpc::ServerContext*, const v1::DeleteDumpsRequest* request,
                           v1::DeleteDumpsResponse* response) override {
    return Reply(features_.dumps->Delete(*request), response);
  }

 private:
  using UploadStream = grpc::ServerReaderWriter<v1::UploadDumpsResponse, grpc::ByteBuffer>;

  absl::Status ServeUpload(UploadStream& stream);

  Features& features_;
  StreamLimit uploads_{512, "uploading ranks"};
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_DUMP_SERVICE_H_
