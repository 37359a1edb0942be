#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "server/proposals/live/live.h"
#include "server/proposals/proposer.h"

namespace headrace::server {
namespace {

// Ranks in lockstep wait for a starved peer in their collectives, which looks like work. The peer
// is only starved because of `slow` if their channel is full.
bool WaitsForStarvedPeer(const Profile& profile, const RankProfile& slow, const RankProfile& peer,
                         const Thresholds& thresholds) {
  if (100 * (*slow.figures.step_ms - *peer.figures.step_ms) >
      thresholds.straggler_pct * *slow.figures.step_ms)
    return false;
  if (peer.live->feeds.empty()) return false;
  const auto channel =
      std::ranges::find(profile.channels, peer.live->feeds[0].channel, &LiveChannel::name);
  return channel == profile.channels.end() ||
         (*channel)->blocked_pct() <= thresholds.producer_blocked_pct;
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  std::vector<const RankProfile*> ranks;
  for (const RankProfile& rank : profile.ranks) {
    if (!rank.live) return Lacks("a running job");
    if (rank.figures.step_ms && rank.figures.steps >= thresholds.live_least_steps)
      ranks.push_back(&rank);
  }
  if (ranks.size() < 2)
    return Lacks(absl::StrFormat("two ranks with %g steps each", thresholds.live_least_steps));
  std::ranges::sort(ranks, {}, [](const RankProfile* rank) { return rank->live->busy_ms; });
  const RankProfile& slow = *ranks.back();
  const RankProfile& typical = *ranks[(ranks.size() - 1) / 2];
  const double delay_ms = slow.live->busy_ms - typical.live->busy_ms;
  const double error_ms = std::hypot(slow.live->busy_error_ms, typical.live->busy_error_ms);
  if (100 * delay_ms <= thresholds.straggler_pct * *slow.figures.step_ms ||
      delay_ms <= thresholds.straggler_sigmas * error_ms ||
      WaitsForStarvedPeer(profile, slow, typical, thresholds)) {
    return std::vector<Finding>();
  }
  Finding finding = {
      .id = "straggler.slow_rank",
      .title = absl::StrFormat("Rank %d is slower than the others", slow.rank),
      .evidence = absl::StrFormat(
          "Beside waiting for batches, rank %d (%s) takes %.1f ms a step and the median rank %.1f "
          "ms. The standard error of that difference is %.2f ms.",
          slow.rank, slow.source, slow.live->busy_ms, typical.live->busy_ms, error_ms),
      .action =
          "Look for work that only this rank does, such as logging or checkpoints, for larger "
          "samples, and for a throttled device or a busy host.",
      .figures = {{"busy_ms", slow.live->busy_ms},
                  {"median_busy_ms", typical.live->busy_ms},
                  {"standard_error_ms", error_ms}},
      .ranks = {slow.rank}};
  finding.SetGainMs(delay_ms, slow);
  return std::vector{finding};
}

const bool kRegistered =
    RegisterProposer({"slow_rank", "A rank of a running job whose steps take longer", &Propose});

}  // namespace

}  // namespace headrace::server
