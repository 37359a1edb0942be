#include "server/metrics/proposal_metrics.h"

#include "server/metrics/job_metrics.h"

namespace headrace::server {
namespace {

constexpr auto kFreshFor = std::chrono::seconds(5);
constexpr auto kKeptFor = std::chrono::minutes(5);
constexpr auto kRenewalTime = std::chrono::milliseconds(250);

// Without the text, which no metric needs.
std::optional<v1::Report> GainsOf(const absl::StatusOr<v1::Report>& report) {
  if (!report.ok()) return std::nullopt;
  v1::Report gains;
  *gains.mutable_create_time() = report->create_time();
  for (const v1::Proposal& proposal : report->proposals()) {
    v1::Proposal& gain = *gains.add_proposals();
    gain.set_id(proposal.id());
    gain.set_severity(proposal.severity());
    if (proposal.has_gain_ms()) gain.set_gain_ms(proposal.gain_ms());
    if (proposal.has_gain_pct()) gain.set_gain_pct(proposal.gain_pct());
  }
  return gains;
}

void AddReport(const std::string& job, const char* source, const v1::Report& report, Sheet& sheet) {
  const Sheet::Labels of_report = With(LabelsOfJob(job), "source", source);
  sheet.Add("headrace_report_timestamp_seconds", "When the report was made.", of_report,
            static_cast<double>(report.create_time().seconds()));
  for (const v1::Proposal& proposal : report.proposals()) {
    const Sheet::Labels labels = With(of_report, "proposal", proposal.id());
    sheet.Add("headrace_proposal_info", "1 for each proposal in the report.",
              With(labels, "severity", v1::Proposal::Severity_Name(proposal.severity())), 1);
    if (proposal.has_gain_ms()) {
      sheet.Add("headrace_proposal_gain_seconds", "An upper bound on the time saved per step.",
                labels, proposal.gain_ms() / 1000);
    }
    if (proposal.has_gain_pct()) {
      sheet.Add("headrace_proposal_gain_ratio", "The gain as a share of the step.", labels,
                proposal.gain_pct() / 100);
    }
  }
}

}  // namespace

void ProposalMetrics::Add(const std::vector<v1::Job>& jobs, Sheet& sheet) {
  MutexLock lock(mutex_);
  std::erase_if(reports_,
                [](const auto& entry) { return Clock::now() - entry.second.made > kKeptFor; });
  Renew(jobs);
  for (const v1::Job& job : jobs) {
    const auto found = reports_.find(job.name());
    if (found == reports_.end()) continue;
    const Reports& reports = found->second;
    if (reports.live && job.attached_count() > 0 && reports.run == job.run())
      AddReport(job.name(), "live", *reports.live, sheet);
    if (reports.stored) AddReport(job.name(), "stored", *reports.stored, sheet);
  }
}

void ProposalMetrics::Renew(const std::vector<v1::Job>& jobs) {
  const Time start = Clock::now();
  std::multimap<Time, const v1::Job*> stale;
  for (const v1::Job& job : jobs) {
    const auto found = reports_.find(job.name());
    const Time made = found == reports_.end() ? Time::min() : found->second.made;
    if (made + kFreshFor < start) stale.emplace(made, &job);
  }
  for (const auto& [made, job] : stale) {
    if (Clock::now() - start > kRenewalTime) return;
    Reports reports;
    {
      MutexUnlock unlock(mutex_);
      reports = Fetch(*job);
    }
    reports_[job->name()] = std::move(reports);
  }
}

ProposalMetrics::Reports ProposalMetrics::Fetch(const v1::Job& job) {
  Reports reports = {.run = job.run(), .stored = GainsOf(advisor_.GetReport(job.name(), ""))};
  if (job.attached_count() > 0) {
    v1::AnalyzeJobRequest request;
    request.set_job(job.name());
    reports.live =
        GainsOf(advisor_.AnalyzeJob(request, Caller(), [](const auto&) { return Survey(); }));
  }
  reports.made = Clock::now();
  return reports;
}

}  // namespace headrace::server
