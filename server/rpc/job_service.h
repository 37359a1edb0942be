#ifndef HEADRACE_SERVER_RPC_JOB_SERVICE_H_
#define HEADRACE_SERVER_RPC_JOB_SERVICE_H_

#include "headrace/v1/job.grpc.pb.h"
#include "server/jobs/jobs.h"
#include "server/rpc/reply.h"
#include "server/rpc/stream_loop.h"

namespace headrace::server {

class JobService final : public v1::JobService::WithRawMethod_AttachRank<v1::JobService::Service> {
 public:
  explicit JobService(Jobs& jobs) : jobs_(jobs) {}

  // AttachRank, for a StreamLoop to serve.
  StreamMethod RankMethod();

  // Ends the watches, which would otherwise hold up the server's shutdown.
  void Close();

  grpc::Status ListJobs(grpc::ServerContext*, const v1::ListJobsRequest* request,
                        v1::ListJobsResponse* response) override;
  grpc::Status GetJob(grpc::ServerContext*, const v1::GetJobRequest* request,
                      v1::GetJobResponse* response) override;
  grpc::Status ListRevisions(grpc::ServerContext*, const v1::ListRevisionsRequest* request,
                             v1::ListRevisionsResponse* response) override;
  grpc::Status RollBackJob(grpc::ServerContext*, const v1::RollBackJobRequest* request,
                           v1::RollBackJobResponse* response) override;
  grpc::Status DeleteJob(grpc::ServerContext*, const v1::DeleteJobRequest* request,
                         v1::DeleteJobResponse*) override;
  grpc::Status WatchJob(grpc::ServerContext* context, const v1::WatchJobRequest* request,
                        grpc::ServerWriter<v1::WatchJobResponse>* writer) override;
  grpc::Status RegisterOperators(grpc::ServerContext*, const v1::RegisterOperatorsRequest* request,
                                 v1::RegisterOperatorsResponse* response) override;
  grpc::Status ListOperators(grpc::ServerContext*, const v1::ListOperatorsRequest* request,
                             v1::ListOperatorsResponse* response) override;

 private:
  Jobs& jobs_;
  StreamLimit watches_{256, "watches"};
  std::atomic<bool> closed_ = false;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_JOB_SERVICE_H_
