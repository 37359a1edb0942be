#include <cmath>
#include <map>
#include <span>
#include <tuple>

#include "server/proposals/proposers/trace_rule.h"

// A collective ends on all ranks together, so the rank that comes last spends least in it. Lengths
// need no common clock.
namespace headrace::server {
namespace {

// With one step, the spread has to come from its collectives.
constexpr size_t kLeastCollectivesInOneStep = 5;

struct Run {
  CollectiveRun::Key key;
  uint32_t rank = 0;
  double ns = 0;
};

struct Delays {
  std::map<uint64_t, double> by_step;
  std::vector<double> by_collective;
};

struct Estimate {
  double ns = 0;  // For each step.
  double error_ns = 0;
};

// By key, and the shortest first. Of two files of one rank, the first to have a run gives it.
std::vector<Run> AllRuns(const Profile& profile) {
  std::vector<Run> runs;
  for (const RankProfile& rank : profile.ranks) {
    if (!rank.trace) continue;
    for (const CollectiveRun& run : rank.trace->collectives)
      runs.push_back({run.key, rank.rank, run.ns});
  }
  const auto identity = [](const Run& run) { return std::tie(run.key, run.rank); };
  std::ranges::stable_sort(runs, {}, identity);
  const auto same = [&](const auto& a, const auto& b) { return identity(a) == identity(b); };
  runs.erase(std::unique(runs.begin(), runs.end(), same), runs.end());
  std::ranges::stable_sort(runs, {}, [](const Run& run) { return std::tie(run.key, run.ns); });
  return runs;
}

double MedianOfOthers(std::span<const Run> runs, size_t self) {
  const auto other = [&](size_t i) { return runs[i < self ? i : i + 1].ns; };
  const size_t others = runs.size() - 1;
  return (other((others - 1) / 2) + other(others / 2)) / 2;
}

std::map<uint32_t, Delays> DelaysByRank(const Profile& profile) {
  const std::vector<Run> runs = AllRuns(profile);
  std::map<uint32_t, Delays> delays;
  for (auto first = runs.begin(); first != runs.end();) {
    const std::span<const Run> same(first,
                                    std::ranges::upper_bound(runs, first->key, {}, &Run::key));
    first += std::ssize(same);
    for (size_t i = 0; same.size() > 1 && i < same.size(); ++i) {
      const double ns = MedianOfOthers(same, i) - same[i].ns;
      delays[same[i].rank].by_step[same[i].key.step] += ns;
      delays[same[i].rank].by_collective.push_back(ns);
    }
  }
  return delays;
}

std::optional<Estimate> EstimateDelay(const Delays& delays) {
  const auto steps = static_cast<double>(delays.by_step.size());
  std::vector<double> samples;
  if (steps > 1) {
    for (const auto& [step, ns] : delays.by_step) samples.push_back(ns);
  } else if (delays.by_collective.size() >= kLeastCollectivesInOneStep) {
    samples = delays.by_collective;
  } else {
    return std::nullopt;
  }
  const auto count = static_cast<double>(samples.size());
  double sum = 0;
  for (const double ns : samples) sum += ns;
  double squares = 0;
  for (const double ns : samples) squares += std::pow(ns - sum / count, 2);
  // A few steps can agree by chance. The collectives at which this rank was early are pure noise,
  // and half of it, so they give a second measure of the variance.
  double early_squares = 0;
  for (const double ns : delays.by_collective) early_squares += std::pow(std::min(ns, 0.0), 2);
  const double variance_of_sum = std::max(squares * count / (count - 1), 2 * early_squares);
  return Estimate{sum / steps, std::sqrt(variance_of_sum) / steps};
}

void Examine(const RankProfile& profile, const Delays& delays, const TracedRank& rank) {
  const std::optional<Estimate> delay = EstimateDelay(delays);
  if (!delay) return;
  const double total_ns = delay->ns * std::max<uint32_t>(rank.trace().steps, 1);
  if (total_ns <= 0 || rank.trace().Pct(total_ns) < rank.thresholds().straggler_pct ||
      delay->ns < rank.thresholds().straggler_sigmas * delay->error_ns) {
    return;
  }
  Finding finding = {
      .id = "straggler.late_rank",
      .title = absl::StrFormat("Rank %d comes late to collectives, and the others wait for it",
                               profile.rank),
      .evidence = absl::StrFormat("In the same %d collectives the other ranks spend %s longer than "
                                  "rank %d, with a standard error of %.2f ms.",
                                  delays.by_collective.size(), rank.Time(total_ns), profile.rank,
                                  delay->error_ns / 1e6),
      .action =
          absl::StrFormat("Run this again with --device-id %d, and compare with another rank. If "
                          "it waits more for input or the host, check its "
                          "storage and CPUs. If it computes for longer, even out its share of the "
                          "data or model, and check its device's clock and temperature.",
                          profile.rank),
      .figures = {{"delay_ms", delay->ns / 1e6, absl::StrFormat("rank %d", profile.rank)},
                  {"standard_error_ms", delay->error_ns / 1e6}}};
  rank.Propose(std::move(finding), total_ns);
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  std::map<uint32_t, Delays> delays = DelaysByRank(profile);
  if (delays.empty())
    return Lacks("traces of two or more ranks, with the same collectives in the same steps");
  std::vector<Finding> findings;
  for (const RankProfile& rank : profile.ranks) {
    if (!rank.trace) continue;
    if (const auto its = delays.extract(rank.rank))
      Examine(rank, its.mapped(), TracedRank(rank, thresholds, findings));
  }
  return findings;
}

const bool kRegistered =
    RegisterProposer({"straggler", "A rank that is significantly late to collectives", &Propose});

}  // namespace

}  // namespace headrace::server
