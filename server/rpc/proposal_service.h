#ifndef HEADRACE_SERVER_RPC_PROPOSAL_SERVICE_H_
#define HEADRACE_SERVER_RPC_PROPOSAL_SERVICE_H_

#include "headrace/v1/proposal.grpc.pb.h"
#include "server/proposals/advisor.h"
#include "server/rpc/reply.h"

namespace headrace::server {

class ProposalService final : public v1::ProposalService::Service {
 public:
  explicit ProposalService(Advisor& advisor) : advisor_(advisor) {}

  grpc::Status ListProposers(grpc::ServerContext*, const v1::ListProposersRequest*,
                             v1::ListProposersResponse* response) override {
    *response = advisor_.ListProposers();
    return grpc::Status::OK;
  }
  grpc::Status AnalyzeProfile(grpc::ServerContext* context,
                              grpc::ServerReader<v1::AnalyzeProfileRequest>* reader,
                              v1::Report* response) override {
    return uploads_.Run([&] {
      absl::StatusOr<v1::Report> report = advisor_.AnalyzeProfile(
          [&](v1::AnalyzeProfileRequest& next) { return reader->Read(&next); },
          [&] { return context->IsCancelled(); });
      if (report.ok()) response->Swap(&*report);
      return report.status();
    });
  }
  grpc::Status AnalyzeJob(grpc::ServerContext*, const v1::AnalyzeJobRequest* request,
                          v1::Report* response) override {
    return Reply(advisor_.AnalyzeJob(*request), response);
  }
  grpc::Status ListReports(grpc::ServerContext*, const v1::ListReportsRequest* request,
                           v1::ListReportsResponse* response) override {
    return Reply(advisor_.ListReports(request->job()), response);
  }
  grpc::Status GetReport(grpc::ServerContext*, const v1::GetReportRequest* request,
                         v1::Report* response) override {
    return Reply(advisor_.GetReport(request->job(), request->id()), response);
  }
  grpc::Status DeleteReport(grpc::ServerContext*, const v1::DeleteReportRequest* request,
                            v1::DeleteReportResponse*) override {
    return ToGrpc(advisor_.DeleteReport(request->job(), request->id()));
  }

 private:
  Advisor& advisor_;
  StreamLimit uploads_{16, "profiles at a time"};
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_PROPOSAL_SERVICE_H_
