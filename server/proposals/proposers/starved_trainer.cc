#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "server/proposals/live/feeding.h"

namespace headrace::server {
namespace {

// Producers that only just keep up still starve the trainer now and then.
constexpr double kHeadroom = 1.1;
constexpr double kMostAdvised = 1000;

Finding Starved(const Feeding& feeding) {
  Finding finding = feeding.Start("input.starved_trainer", "The trainer waits for its producers",
                                  feeding.starved_pct());
  const size_t count = feeding.channel.producers.size();
  if (count == 0) {
    finding.evidence += " No producer is attached.";
    finding.action = absl::StrFormat(
        "Start one. headrace channel show %s says why the last one left.", feeding.channel.name);
    return finding;
  }
  absl::StrAppendFormat(&finding.evidence, " Its %d %s blocked for %.1f%% of the time.", count,
                        count == 1 ? "producer is" : "producers are", feeding.blocked_pct());
  const double speedup =
      (100 - feeding.blocked_pct()) / std::max(100 - feeding.starved_pct(), 1e-3);
  const double needed = std::max(std::ceil(static_cast<double>(count) * speedup * kHeadroom),
                                 static_cast<double>(count + 1));
  if (feeding.rank.live->stalled_seconds) {
    finding.action =
        "The producers are attached and push nothing: look at what they are waiting for.";
  } else if (needed > kMostAdvised) {
    finding.action =
        "Make the producers faster. The trainer does too little between batches for more of them "
        "to catch up.";
  } else {
    finding.figures.insert(finding.figures.begin(), {"producers_needed", needed});
    finding.action = absl::StrFormat(
        "Run %.0f producers like these instead of %d, and create the channel with producers=%.0f. "
        "Or make each %.1f times as fast.",
        needed, count, needed, speedup * kHeadroom);
  }
  return finding;
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  HEADRACE_ASSIGN_OR_RETURN(const std::vector<Feeding> feedings, FeedingsOf(profile, thresholds));
  std::vector<Finding> findings;
  for (const Feeding& feeding : feedings) {
    // What they lose by being blocked, a deeper channel would give back.
    const double spare =
        feeding.blocked_pct() > thresholds.producer_blocked_pct ? feeding.blocked_pct() : 0;
    if (feeding.starved_pct() - spare > thresholds.least_gain_pct &&
        feeding.HoldingGroup(thresholds).empty())
      findings.push_back(Starved(feeding));
  }
  return findings;
}

const bool kRegistered =
    RegisterProposer({"starved_trainer", "A running job whose producers cannot keep up", &Propose});

}  // namespace

}  // namespace headrace::server
