#include "server/proposals/mindspore/cluster_outliers.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "server/proposals/mindspore/judging.h"
#include "server/proposals/mindspore/measure.h"

namespace headrace::server::mindspore {
namespace {

// There are two, SDMA and RDMA.
constexpr size_t kMaxLinkTypesShown = 4;

// The stored bandwidth is a sum over operators, which grows with their number.
double KbPerSecond(const Link& link) { return 1000 * link.size_kb / link.time_ms; }

}  // namespace

std::optional<Finding> FindLateRank(const ClusterView& cluster, const Thresholds& thresholds) {
  std::vector<double> gaps_ms;
  for (const RankProfile* rank : cluster.ranks) {
    const StepTrace* trace = IfRead(rank->mindspore->step_trace);
    if (!trace) return std::nullopt;
    gaps_ms.push_back(RoundValue(trace->average.interval_ms));
  }
  const uint32_t rank = std::ranges::max_element(gaps_ms) - gaps_ms.begin();
  const double mean_ms = Mean(gaps_ms);
  const double excess_ms = gaps_ms[rank] - mean_ms;
  const double excess_pct = Percent(excess_ms, mean_ms);
  if (excess_pct <= thresholds.cluster_deviation_pct ||
      Percent(excess_ms, cluster.step_ms) < thresholds.least_gain_pct) {
    return std::nullopt;
  }
  const std::string subject = absl::StrCat("rank ", rank);
  Finding finding{
      .id = "straggler.step_interval",
      .title = absl::StrCat("Rank ", rank, " starts its steps later than the others"),
      .evidence = absl::StrCat("It waits ", Ms(gaps_ms[rank]), " between steps, ", Pct(excess_pct),
                               " above the ranks' mean of ", Ms(mean_ms), "."),
      .action = absl::StrCat("Look at the data pipeline and the host of rank ", rank,
                             ": a slower disk, a larger shard, or other processes on its CPUs."),
      .figures = {{"iteration_interval_ms", gaps_ms[rank], subject},
                  {"above_mean_pct", RoundPct(excess_pct), subject}},
      .ranks = {rank}};
  cluster.SetGain(excess_ms, finding);
  return finding;
}

std::optional<Finding> FindSlowRank(const ClusterView& cluster, const Thresholds& thresholds) {
  std::vector<double> rates;
  for (const RankProfile* rank : cluster.ranks) {
    const Flops* flops = IfRead(rank->mindspore->flops);
    if (!flops || flops->billions_per_second == 0) return std::nullopt;
    rates.push_back(flops->billions_per_second);
  }
  const uint32_t rank = std::ranges::min_element(rates) - rates.begin();
  const double mean = Mean(rates);
  const double shortfall_pct = Percent(mean - rates[rank], mean);
  if (shortfall_pct <= thresholds.cluster_deviation_pct) return std::nullopt;
  const double computation_ms = cluster.times(rank).steady.computation_ms;
  const std::string subject = absl::StrCat("rank ", rank);
  Finding finding{
      .id = "straggler.flops",
      .title = absl::StrCat("Rank ", rank, " computes more slowly than the others"),
      .evidence = absl::StrCat("It reaches ", Value(rates[rank]), " GFLOPS, ", Pct(shortfall_pct),
                               " below the ranks' mean of ", Value(mean), ", and computes for ",
                               Ms(computation_ms), " a step."),
      .action = absl::StrCat("Check the device of rank ", rank,
                             " for throttling and for other processes, and compare its operator "
                             "times with another rank's."),
      .figures = {{"rate_gflops", RoundValue(rates[rank]), subject},
                  {"below_mean_pct", RoundPct(shortfall_pct), subject}},
      .ranks = {rank}};
  cluster.SetGain(computation_ms * shortfall_pct / 100, finding);
  return finding;
}

std::optional<Finding> FindSlowLinks(const ClusterView& cluster, const Thresholds& thresholds) {
  struct LinkType {
    std::vector<double> bandwidths;
    const Link* slowest = nullptr;
    uint32_t rank = 0;
  };
  std::map<std::string, LinkType> types;
  for (const RankProfile* rank : cluster.ranks) {
    const std::vector<Link>* links = IfRead(rank->mindspore->links);
    if (!links) return std::nullopt;
    for (const Link& link : *links) {
      LinkType& type = types[link.type];
      type.bandwidths.push_back(KbPerSecond(link));
      if (type.slowest && KbPerSecond(*type.slowest) <= KbPerSecond(link)) continue;
      type.slowest = &link;
      type.rank = rank->rank;
    }
  }

  Finding finding{
      .id = "communication.slow_link",
      .title = "A link is slower than the others of its type",
      .action =
          "If the link carries little, its messages are too small to fill it: fuse them with "
          "set_auto_parallel_context(comm_fusion=...). Otherwise check its cable, port and other "
          "traffic."};
  double lost_ms = 0;
  size_t shown = 0;
  for (const auto& [name, type] : types) {
    const Link& link = *type.slowest;
    const double mean = Mean(type.bandwidths);
    const double shortfall_pct = Percent(mean - KbPerSecond(link), mean);
    if (shortfall_pct <= thresholds.cluster_deviation_pct) continue;
    if (++shown > kMaxLinkTypesShown) break;
    const std::string subject = absl::StrCat(name, " link ", link.ends, " of rank ", type.rank);
    absl::StrAppend(&finding.evidence, shown > 1 ? " " : "", "The ", subject, " moves ",
                    Value(link.size_kb), " KB a step in ", Ms(link.time_ms), ": ",
                    Value(KbPerSecond(link) / 1e6), " GB/s, ", Pct(shortfall_pct),
                    " below the mean of ", Value(mean / 1e6), " GB/s.");
    finding.figures.push_back({"bandwidth_kb_per_s", RoundValue(KbPerSecond(link)), subject});
    finding.figures.push_back({"below_mean_pct", RoundPct(shortfall_pct), subject});
    if (std::ranges::count(finding.ranks, type.rank) == 0) finding.ranks.push_back(type.rank);
    lost_ms += link.time_ms * shortfall_pct / 100;
  }
  if (shown == 0) return std::nullopt;
  cluster.SetGain(lost_ms, finding);
  return finding;
}

}  // namespace headrace::server::mindspore
