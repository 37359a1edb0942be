#include "server/http/json_api.h"

#include "core/base/status.h"
#include "core/wire/json.h"
#include "re2/re2.h"

namespace headrace::server {
namespace {

template <typename Request>
Request Page(const std::string& token) {
  Request request;
  request.set_page_token(token);
  return request;
}

template <typename Message>
absl::StatusOr<std::string> Json(const absl::StatusOr<Message>& message) {
  if (!message.ok()) return message.status();
  return ToJson(*message);
}

}  // namespace

absl::StatusOr<std::string> AnswerApi(Features& features, const std::string& path,
                                      const std::string& page_token) {
  if (path == "/api/v1/channels")
    return ToJson(features.channels->List(Page<v1::ListChannelsRequest>(page_token)));
  if (path == "/api/v1/jobs")
    return ToJson(features.jobs->List(Page<v1::ListJobsRequest>(page_token)));
  std::string job;
  std::string id;
  if (RE2::FullMatch(path, "/api/v1/jobs/([^/]+)", &job)) {
    v1::GetJobResponse response;
    HEADRACE_ASSIGN_OR_RETURN(*response.mutable_job(), features.jobs->Get(job));
    return ToJson(response);
  }
  if (RE2::FullMatch(path, "/api/v1/jobs/([^/]+)/proposals", &job)) {
    v1::AnalyzeJobRequest request;
    request.set_job(job);
    return Json(features.advisor->AnalyzeJob(request));
  }
  if (RE2::FullMatch(path, "/api/v1/jobs/([^/]+)/reports", &job))
    return Json(features.advisor->ListReports(job));
  if (RE2::FullMatch(path, "/api/v1/jobs/([^/]+)/reports/([^/]+)", &job, &id))
    return Json(features.advisor->GetReport(job, id));
  return absl::NotFoundError(
      "there is /healthz, and under /api/v1/: channels, jobs, jobs/JOB, jobs/JOB/proposals and "
      "jobs/JOB/reports[/ID]");
}

}  // namespace headrace::server
