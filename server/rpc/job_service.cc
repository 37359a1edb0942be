#include "server/rpc/job_service.h"

#include "server/jobs/rank_session.h"

namespace headrace::server {

StreamMethod JobService::RankMethod() {
  return {[this](auto* context, auto* stream, auto* queue, void* tag) {
            RequestAttachRank(context, stream, queue, queue, tag);
          },
          std::bind_front(&StartRankSession, std::ref(jobs_))};
}

grpc::Status JobService::ListJobs(grpc::ServerContext*, const v1::ListJobsRequest* request,
                                  v1::ListJobsResponse* response) {
  *response = jobs_.List(*request);
  return grpc::Status::OK;
}

grpc::Status JobService::GetJob(grpc::ServerContext*, const v1::GetJobRequest* request,
                                v1::GetJobResponse* response) {
  return Reply(jobs_.Get(request->job()), response->mutable_job());
}

grpc::Status JobService::ListRevisions(grpc::ServerContext*,
                                       const v1::ListRevisionsRequest* request,
                                       v1::ListRevisionsResponse* response) {
  if (const absl::Status exists = jobs_.CheckExists(request->job()); !exists.ok())
    return ToGrpc(exists);
  return Reply(jobs_.settings().History(*request), response);
}

grpc::Status JobService::RollBackJob(grpc::ServerContext*, const v1::RollBackJobRequest* request,
                                     v1::RollBackJobResponse* response) {
  return Reply(dumps_.RollBack(*request), response);
}

grpc::Status JobService::DeleteJob(grpc::ServerContext*, const v1::DeleteJobRequest* request,
                                   v1::DeleteJobResponse*) {
  return ToGrpc(jobs_.Delete(*request));
}

grpc::Status JobService::WatchJob(grpc::ServerContext* context, const v1::WatchJobRequest* request,
                                  grpc::ServerWriter<v1::WatchJobResponse>* writer) {
  return watches_.Serve(*context, request->job(), [&](v1::Snapshot snapshot) {
    v1::WatchJobResponse response;
    *response.mutable_snapshot() = std::move(snapshot);
    return writer->Write(response);
  });
}

grpc::Status JobService::RegisterOperators(grpc::ServerContext*,
                                           const v1::RegisterOperatorsRequest* request,
                                           v1::RegisterOperatorsResponse* response) {
  const auto registered = jobs_.operators().Register(request->job(), request->operators());
  if (!registered.ok()) return ToGrpc(registered.status());
  for (const v1::RegisteredOperator& each : *registered) response->add_ids(each.id());
  return grpc::Status::OK;
}

grpc::Status JobService::ListOperators(grpc::ServerContext*,
                                       const v1::ListOperatorsRequest* request,
                                       v1::ListOperatorsResponse* response) {
  if (const absl::Status exists = jobs_.CheckExists(request->job()); !exists.ok())
    return ToGrpc(exists);
  return Reply(jobs_.operators().List(*request), response);
}

}  // namespace headrace::server
