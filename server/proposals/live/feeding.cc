#include "server/proposals/live/feeding.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "core/base/names.h"

namespace headrace::server {
namespace {

constexpr double kMaxGainMargin = 0.1;

double StarvedPct(const RankProfile& rank) {
  return rank.live->stalled_seconds ? 100 : rank.figures.input_wait_pct.value_or(0);
}

}  // namespace

double Feeding::starved_pct() const { return StarvedPct(rank); }

std::string Feeding::HoldingGroup(const Thresholds& thresholds) const {
  const auto most = std::ranges::max_element(channel.holding_pct, {},
                                             [](const auto& entry) { return entry.second; });
  if (most == channel.holding_pct.end() || most->first == group ||
      most->second <= thresholds.producer_blocked_pct)
    return "";
  // One that waits about as much as this group is held up by the same producers.
  return channel.waiting_pct.at(most->first) < starved_pct() / 2 ? most->first : "";
}

Finding Feeding::Start(std::string id, std::string title, double pct) const {
  const LiveRank& live = *rank.live;
  Finding finding = {.id = std::move(id),
                     .title = std::move(title),
                     .figures = {{"input_wait_pct", starved_pct()}},
                     .ranks = {rank.rank}};
  for (const LiveChannel::Producer& producer : channel.producers)
    finding.figures.push_back({"blocked_pct", producer.blocked_pct, producer.id});
  if (live.stalled_seconds) {
    finding.evidence =
        absl::StrFormat("Rank %d has waited %.0f s for channel %s in its current step.", rank.rank,
                        *live.stalled_seconds, Quote(channel.name));
    finding.gain_pct = 100;
    finding.gain_ms = 1e3 * *live.stalled_seconds;
    return finding;
  }
  finding.evidence = absl::StrFormat(
      "Rank %d waits for channel %s for %.1f ms of its %.1f ms step, over %d steps.", rank.rank,
      Quote(channel.name), live.starved_ms, *rank.figures.step_ms, *rank.figures.steps);
  // A trainer that never waits also computes a little faster, as its quickest steps show.
  const double waited_ms = pct / 100 * *rank.figures.step_ms;
  finding.SetGainMs(
      waited_ms + std::clamp(live.busy_ms - live.quick_busy_ms, 0.0, kMaxGainMargin * waited_ms),
      rank);
  return finding;
}

absl::StatusOr<std::vector<Feeding>> FeedingsOf(const Profile& profile,
                                                const Thresholds& thresholds) {
  std::map<std::pair<const LiveChannel*, std::string>, const RankProfile*> chosen;
  bool any_feed = false;
  for (const RankProfile& rank : profile.ranks) {
    if (!rank.live) return Lacks("a running job");
    if (rank.live->feeds.empty()) continue;
    any_feed = true;
    const LiveRank::Feed& feed = rank.live->feeds[0];
    const auto channel = std::ranges::find(profile.channels, feed.channel, &LiveChannel::name);
    const bool judged = rank.live->stalled_seconds ||
                        (rank.figures.step_ms && rank.figures.steps >= thresholds.live_least_steps);
    if (channel == profile.channels.end() || !judged) continue;
    const RankProfile*& subject = chosen[{channel->get(), feed.group}];
    if (!subject || ((*channel)->ranks > 1) == (StarvedPct(rank) < StarvedPct(*subject)))
      subject = &rank;
  }
  if (!any_feed)
    return Lacks("a consumer that is tied to the job, as in client.consumer(..., job=job)");
  if (chosen.empty())
    return Lacks(absl::StrFormat("%g steps that job.step() has ended, over half a second or more",
                                 thresholds.live_least_steps));
  std::vector<Feeding> feedings;
  for (const auto& [key, rank] : chosen) feedings.push_back({*key.first, key.second, *rank});
  return feedings;
}

}  // namespace headrace::server
