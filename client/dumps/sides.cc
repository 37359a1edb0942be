#include "client/dumps/sides.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/dumps/daemon_dumps.h"
#include "client/dumps/local_dumps.h"
#include "core/dump/layout.h"
#include "core/wire/silent_daemons.h"
#include "headrace/v1/job.pb.h"

namespace headrace {
namespace {

// Nothing if the argument is not a folder's name.
absl::StatusOr<std::optional<Side>> OpenFolder(const std::string& argument,
                                               const ProgressCallback& progress) {
  const bool is_path = argument.find('/') != std::string::npos || argument.starts_with('.');
  std::error_code unreadable;
  if (!is_path && !std::filesystem::is_directory(argument, unreadable)) return std::nullopt;
  HEADRACE_ASSIGN_OR_RETURN(const std::vector<v1::StepDump> dumps,
                            LocalDumps::FindRun(argument, progress));
  if (dumps.empty()) {
    if (!is_path) return std::nullopt;
    return absl::NotFoundError(
        absl::StrCat(Quote(argument), " holds no dumps (no ", kIndexFile,
                     "); give a folder that headrace dump fetch or a daemon wrote"));
  }
  Side side = {.source = std::make_unique<LocalDumps>()};
  side.name.set_folder(argument);
  side.name.set_run(dumps.front().run());
  for (const v1::StepDump& dump : dumps) side.ranks[dump.rank()][dump.step()].push_back(dump);
  return side;
}

absl::StatusOr<v1::DumpFilter> ParseJob(const std::string& argument) {
  using Halves = std::pair<std::string, std::string>;
  const Halves rest_and_rank = absl::StrSplit(argument, absl::MaxSplits(':', 1));
  const Halves job_and_run = absl::StrSplit(rest_and_rank.first, absl::MaxSplits('@', 1));
  v1::DumpFilter filter;
  filter.set_job(job_and_run.first);
  filter.set_run(job_and_run.second);
  absl::Status status = CheckName("job", filter.job());
  if (rest_and_rank.first != filter.job()) status.Update(CheckName("run", filter.run()));
  if (rest_and_rank.first != argument) {
    uint32_t rank = 0;
    if (!absl::SimpleAtoi(rest_and_rank.second, &rank))
      status.Update(InvalidArgument(Quote(rest_and_rank.second), " is not a rank's number"));
    filter.set_rank(rank);
  }
  HEADRACE_RETURN_IF_ERROR(
      Annotate(status, Quote(argument) + " is neither a folder of dumps nor JOB[@RUN][:RANK]"));
  return filter;
}

// As far as the job's rule shows it.
absl::StatusOr<std::string> WhyNothingIsDumped(const Client& client, const std::string& job) {
  v1::GetDumpStatusRequest request;
  request.set_job(job);
  HEADRACE_ASSIGN_OR_RETURN(const auto status, client.Call<v1::GetDumpStatusResponse>(request));
  if (!status.rule().enabled()) return std::string("dumps are off");
  if (!status.detail().empty()) return status.detail();
  for (const v1::Rank& rank : status.ranks()) {
    if (!rank.dump().detail().empty()) return rank.dump().detail();
  }
  return std::string("see headrace dump status");
}

// Older runs must not stand in for the one that the user has just made.
absl::Status CheckLatestRunIsAmong(const Client& client, const std::string& job,
                                   const std::vector<std::string>& runs) {
  v1::GetJobRequest request;
  request.set_job(job);
  const auto response = client.Call<v1::GetJobResponse>(request);
  // A deleted job's dumps stay.
  if (absl::IsNotFound(response.status())) return absl::OkStatus();
  HEADRACE_RETURN_IF_ERROR(response.status());
  const std::string& latest = response->job().run();
  if (latest.empty() || std::ranges::count(runs, latest) > 0) return absl::OkStatus();
  HEADRACE_ASSIGN_OR_RETURN(const std::string why, WhyNothingIsDumped(client, job));
  return FailedPrecondition("the latest run of job ", Quote(job), ", ", Quote(latest),
                            ", has no dumps: ", why, ". To compare earlier runs, name each, as in ",
                            job, "@", runs.back(), "; headrace dump list ", job, " shows them");
}

// Fills in the run: the last one, whatever the rank, that is not `taken`.
absl::Status ChooseRun(const Client& client, const std::string& taken, v1::DumpFilter& filter) {
  if (!filter.run().empty()) return absl::OkStatus();
  v1::DumpFilter whole_job;
  whole_job.set_job(filter.job());
  HEADRACE_ASSIGN_OR_RETURN(const v1::ListDumpsResponse listing, ListDumps(client, whole_job));
  if (listing.dumps().empty()) return absl::OkStatus();
  std::vector<std::string> runs = RunsByTime(listing);
  HEADRACE_RETURN_IF_ERROR(CheckLatestRunIsAmong(client, filter.job(), runs));
  std::erase(runs, taken);
  if (runs.empty()) {
    return FailedPrecondition("job ", Quote(filter.job()), " has dumps of one run only, ",
                              Quote(taken), "; run it again, or compare two ranks as ",
                              filter.job(), ":0 ", filter.job(), ":1");
  }
  filter.set_run(runs.back());
  return absl::OkStatus();
}

absl::StatusOr<Side> OpenJob(const Client& client, const v1::DumpFilter& filter,
                             const ProgressCallback& progress) {
  HEADRACE_ASSIGN_OR_RETURN(const v1::ListDumpsResponse listing, ListDumps(client, filter));
  if (!listing.silent_daemons().empty() && (!filter.has_rank() || listing.dumps().empty())) {
    return absl::UnavailableError(DescribeSilent(listing.silent_daemons()) +
                                  ", so dumps may be missing; name a rank on each side");
  }
  if (listing.dumps().empty()) {
    return absl::NotFoundError(
        absl::StrCat("job ", Quote(filter.job()), " has no dumps; see headrace dump status"));
  }
  Side side = {.source = std::make_unique<DaemonDumps>(
                   client, filter.job(), [progress](size_t) { return progress(""); })};
  side.name.set_job(filter.job());
  side.name.set_run(filter.run());
  for (const v1::StepDump& dump : listing.dumps())
    side.ranks[dump.rank()][dump.step()].push_back(dump);
  return side;
}

}  // namespace

absl::StatusOr<std::array<Side, 2>> OpenSides(const std::array<std::string, 2>& arguments,
                                              const Connector& connect,
                                              const ProgressCallback& progress) {
  std::array<Side, 2> sides;
  std::array<v1::DumpFilter, 2> jobs;
  for (const int i : {0, 1}) {
    HEADRACE_ASSIGN_OR_RETURN(std::optional<Side> folder, OpenFolder(arguments[i], progress));
    if (folder) {
      sides[i] = *std::move(folder);
    } else {
      HEADRACE_ASSIGN_OR_RETURN(jobs[i], ParseJob(arguments[i]));
    }
  }
  const bool two_ranks =
      jobs[0].has_rank() && jobs[1].has_rank() && jobs[0].rank() != jobs[1].rank();
  const bool two_runs = jobs[0].job() == jobs[1].job() && !two_ranks;
  // B chooses first, so that it is the later run.
  for (const int i : {1, 0}) {
    if (sides[i].source != nullptr) continue;
    HEADRACE_ASSIGN_OR_RETURN(const Client client, connect());
    HEADRACE_RETURN_IF_ERROR(ChooseRun(client, two_runs ? jobs[1 - i].run() : "", jobs[i]));
    HEADRACE_ASSIGN_OR_RETURN(sides[i], OpenJob(client, jobs[i], progress));
  }
  return sides;
}

std::string DescribeSide(const v1::Comparison::Side& side) {
  return side.job().empty() ? side.folder() : absl::StrCat(side.job(), "@", side.run());
}

}  // namespace headrace
