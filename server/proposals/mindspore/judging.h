#ifndef HEADRACE_SERVER_PROPOSALS_MINDSPORE_JUDGING_H_
#define HEADRACE_SERVER_PROPOSALS_MINDSPORE_JUDGING_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "server/proposals/mindspore/mindspore_rank.h"
#include "server/proposals/proposer.h"

// What the proposers on MindSpore profiles share.
namespace headrace::server::mindspore {

// 0 if there is no whole.
double Percent(double part, double whole);
// As MindInsight rounds them: times and rates to 4 places, percentages to 2.
double RoundValue(double value);
double RoundPct(double pct);
// The same as text, with no trailing zeros: "0.5", "87.1231 ms", "42.42%".
std::string Value(double value);
std::string Ms(double ms);
std::string Pct(double pct);

// Why the file could not be read, or OK if it was read or is absent.
template <typename T>
absl::Status FailureOf(const Input<T>& input) {
  return input ? input->status() : absl::OkStatus();
}

// Nothing if the rank lacks the proposer's files.
using RankFindings = std::optional<Findings>;

// Gathers the findings of each MindSpore rank, and sets their ranks. If there are none, the
// proposer is skipped with the first error; and if no rank has its files, for want of `input`.
Findings JudgeRanks(const Profile& profile, absl::string_view input,
                    absl::FunctionRef<RankFindings(const RankProfile&)> judge);

// Null unless it has samples.
const Queue* IfSampled(const Input<Queue>& queue);
bool IsStarved(const Queue& queue, const Thresholds& thresholds);

// The average gap before the forward pass, if it is over the threshold.
std::optional<double> SlowGapMs(const RankProfile& rank, const Thresholds& thresholds);
// Makes that gap the finding's gain if there is one, and says so in its evidence.
void ChargeGap(const RankProfile& rank, const Thresholds& thresholds, Finding& finding);

}  // namespace headrace::server::mindspore

#endif  // HEADRACE_SERVER_PROPOSALS_MINDSPORE_JUDGING_H_
