#include "server/proposals/ascend/read_ascend.h"

#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "server/proposals/ascend/kernel_details.h"
#include "server/proposals/ascend/step_times.h"
#include "server/proposals/summary/summarize.h"
#include "server/proposals/trace/file_rank.h"

namespace headrace::server {
namespace {

namespace fs = std::filesystem;

// The files of one ASCEND_PROFILER_OUTPUT.
struct Output {
  ProfileFile* trace = nullptr;
  ProfileFile* kernels = nullptr;
  ProfileFile* steps = nullptr;
};

absl::StatusOr<RankProfile> ReadKernels(const ProfileFile& file,
                                        const std::atomic<bool>& cancelled) {
  HEADRACE_ASSIGN_OR_RETURN(Timeline timeline, ReadKernelDetails(file, cancelled));
  RankProfile rank = Summarize(std::move(timeline), cancelled);
  rank.source = file.name;
  return rank;
}

}  // namespace

absl::Status ReadAscendTables(ProfileFiles& files, Profile& profile) {
  std::map<fs::path, Output> outputs;
  std::vector<const ProfileFile*> clusters;
  for (ProfileFile& file : files.files) {
    const std::string name = absl::AsciiStrToLower(fs::path(file.name).filename().string());
    const fs::path folder = fs::path(file.name).parent_path();
    if (absl::StartsWith(name, "trace_view.json")) outputs[folder].trace = &file;
    if (file.claimed || !absl::EndsWith(name, ".csv")) continue;
    if (absl::StrContains(name, "cluster_step_trace_time")) {
      clusters.push_back(&file);
    } else if (absl::StrContains(name, "step_trace_time")) {
      outputs[folder].steps = &file;
    } else if (absl::StrContains(name, "kernel_details")) {
      outputs[folder].kernels = &file;
    } else {
      continue;
    }
    file.claimed = true;
  }

  std::vector<absl::Status> failures;
  std::set<uint32_t> present;
  const auto wanted = [&](uint32_t rank) { return files.device_id.value_or(rank) == rank; };
  for (const auto& [folder, output] : outputs) {
    const ProfileFile* best = output.trace     ? output.trace
                              : output.kernels ? output.kernels
                                               : output.steps;
    const uint32_t number =
        RankOfFile(files, *best).value_or(present.empty() ? 0 : *present.rbegin() + 1);
    present.insert(number);
    if (best == output.trace || !wanted(number)) continue;
    absl::StatusOr<RankProfile> rank = best == output.kernels
                                           ? ReadKernels(*best, files.cancelled)
                                           : ReadRankStepTimes(*best, files.cancelled);
    if (!rank.ok()) {
      failures.push_back(rank.status());
      continue;
    }
    rank->rank = number;
    if (best == output.kernels) {
      profile.warnings.push_back(best->name +
                                 " shows no host, so a step runs from its first task to its last");
    }
    profile.ranks.push_back(*std::move(rank));
  }
  for (const ProfileFile* file : clusters) {
    absl::StatusOr<std::vector<RankProfile>> ranks = ReadClusterStepTimes(*file, files.cancelled);
    if (!ranks.ok()) failures.push_back(ranks.status());
    for (RankProfile& rank : std::move(ranks).value_or(std::vector<RankProfile>())) {
      if (present.insert(rank.rank).second && wanted(rank.rank))
        profile.ranks.push_back(std::move(rank));
    }
  }
  if (files.device_id && !present.empty() && !present.contains(*files.device_id)) {
    return absl::NotFoundError(absl::StrCat("the profile has no rank ", *files.device_id,
                                            "; it has ", absl::StrJoin(present, ", ")));
  }
  for (size_t i = 1; i < failures.size(); ++i) profile.warnings.emplace_back(failures[i].message());
  return failures.empty() ? absl::OkStatus() : failures[0];
}

}  // namespace headrace::server
