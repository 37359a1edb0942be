#include "absl/strings/str_format.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "server/proposals/live/feeding.h"

namespace headrace::server {
namespace {

Finding HeldBack(const Feeding& feeding, const std::string& slow) {
  const LiveChannel& channel = feeding.channel;
  Finding finding = feeding.Start("input.slow_group",
                                  absl::StrFormat("Group %s holds back the channel", Quote(slow)),
                                  feeding.starved_pct());
  absl::StrAppendFormat(&finding.evidence,
                        " For %.0f%% of the time the channel is full of batches that group %s has "
                        "not acknowledged, and that group has %d consumers.",
                        channel.holding_pct.at(slow), Quote(slow), channel.consumers.at(slow));
  finding.figures.insert(finding.figures.begin(),
                         {"holding_pct", channel.holding_pct.at(slow), slow});
  finding.action = absl::StrFormat(
      "Give that group more consumers, or a channel of its own. If it is no longer needed: "
      "headrace channel remove-group %s %s",
      channel.name, slow);
  return finding;
}

// The time is another job's to win, so there is no gain here.
Finding HoldingBack(const Feeding& feeding, const std::string& other) {
  const LiveChannel& channel = feeding.channel;
  return {.id = "input.holds_back_group",
          .title = absl::StrFormat("This job holds back group %s", Quote(other)),
          .evidence = absl::StrFormat("Channel %s is full of batches for group %s for %.0f%% of "
                                      "the time, and group %s waits for %.0f%% of it.",
                                      Quote(channel.name), Quote(feeding.group),
                                      channel.holding_pct.at(feeding.group), Quote(other),
                                      channel.waiting_pct.at(other)),
          .action = "If the other group is to run at its own pace, give it a channel of its own.",
          .figures = {{"waiting_pct", channel.waiting_pct.at(other), other}},
          .ranks = {feeding.rank.rank}};
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  HEADRACE_ASSIGN_OR_RETURN(const std::vector<Feeding> feedings, FeedingsOf(profile, thresholds));
  std::vector<Finding> findings;
  for (const Feeding& feeding : feedings) {
    const std::string slow = feeding.HoldingGroup(thresholds);
    if (!slow.empty() && feeding.starved_pct() > thresholds.least_gain_pct)
      findings.push_back(HeldBack(feeding, slow));
    const auto own = feeding.channel.holding_pct.find(feeding.group);
    if (own == feeding.channel.holding_pct.end() || own->second <= thresholds.producer_blocked_pct)
      continue;
    for (const auto& [other, waiting] : feeding.channel.waiting_pct) {
      if (other != feeding.group && waiting >= thresholds.high_pct &&
          waiting > 2 * feeding.starved_pct())
        findings.push_back(HoldingBack(feeding, other));
    }
  }
  return findings;
}

const bool kRegistered =
    RegisterProposer({"slow_group", "One group of a channel that holds back the others", &Propose});

}  // namespace

}  // namespace headrace::server
