#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/base/units.h"
#include "server/proposals/live/feeding.h"

namespace headrace::server {
namespace {

constexpr double kHeadroom = 1.5;
constexpr double kMostAdvised = 10'000;

Finding Bursty(const Feeding& feeding) {
  const LiveChannel& channel = feeding.channel;
  const LiveRank& live = *feeding.rank.live;
  // With any depth, the slower side sets the pace.
  Finding finding = feeding.Start("input.bursty_producers",
                                  "The channel is too shallow to even out bursts and pauses",
                                  std::min(feeding.starved_pct(), feeding.channel.blocked_pct()));
  absl::StrAppendFormat(&finding.evidence,
                        " Yet the producers are blocked for %.1f%% of the time. The longest wait "
                        "was %.0f ms, and the capacity is %d batches or %s.",
                        feeding.channel.blocked_pct(), live.longest_starved_ms, channel.capacity,
                        FormatBytes(channel.capacity_bytes));
  const double held =
      std::min<double>(channel.capacity, static_cast<double>(channel.capacity_bytes) /
                                             std::max(channel.batch_bytes, 1.0));
  const double missing = live.longest_starved_ms / std::max(live.busy_ms, 1e-3) *
                         live.batches_per_step * channel.ranks;
  // Or it is the trainer that pauses, while the producers could go on.
  const double producing_ms =
      *feeding.rank.figures.step_ms * std::max(1 - channel.blocked_pct() / 100, 1e-3);
  const double made_in_pause = live.longest_busy_ms / std::max(producing_ms, live.busy_ms) *
                               live.batches_per_step * channel.ranks;
  const double capacity =
      std::ceil(std::min(std::max(held + missing, made_in_pause) * kHeadroom, kMostAdvised));
  const double bytes =
      std::max(capacity * channel.batch_bytes, static_cast<double>(channel.capacity_bytes));
  finding.figures.insert(finding.figures.begin(), {{"capacity_needed", capacity},
                                                   {"capacity_needed_bytes", std::ceil(bytes)}});
  finding.action = absl::StrFormat(
      "Create the channel with capacity=%.0f and a capacity_bytes of %s, which would last through "
      "the longest pause.",
      std::max<double>(capacity, channel.capacity), FormatBytes(static_cast<uint64_t>(bytes)));
  return finding;
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  HEADRACE_ASSIGN_OR_RETURN(const std::vector<Feeding> feedings, FeedingsOf(profile, thresholds));
  std::vector<Finding> findings;
  for (const Feeding& feeding : feedings) {
    if (feeding.starved_pct() > thresholds.least_gain_pct &&
        feeding.channel.blocked_pct() > thresholds.producer_blocked_pct &&
        !feeding.rank.live->stalled_seconds && feeding.HoldingGroup(thresholds).empty()) {
      findings.push_back(Bursty(feeding));
    }
  }
  return findings;
}

const bool kRegistered = RegisterProposer(
    {"bursty_producers", "A running job in which trainer and producers both wait", &Propose});

}  // namespace

}  // namespace headrace::server
