#ifndef HEADRACE_SERVER_RPC_JOB_SERVICE_H_
#define HEADRACE_SERVER_RPC_JOB_SERVICE_H_

#include "headrace/v1/job.grpc.pb.h"
#include "server/dump/dump_control.h"
#include "server/jobs/jobs.h"
#include "server/rpc/reply.h"
#include "server/rpc/stream_loop.h"
#include "server/rpc/watches.h"

namespace headrace::server {

class JobService final : public v1::JobService::WithRawMethod_AttachRank<v1::JobService::Service> {
 public:
  JobService(Jobs& jobs, DumpControl& dumps, Watches& watches)
      : jobs_(jobs), dumps_(dumps), watches_(watches) {}

  // AttachRank, for a StreamLoop to serve.
  StreamMethod RankMethod();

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
  DumpControl& dumps_;
  Watches& watches_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_JOB_SERVICE_H_
