#include "server/proposals/mindspore/judging.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "core/base/status.h"

namespace headrace::server::mindspore {
namespace {

// Scaling first would round twice, and now and then differ from Python in the last place.
double Round(double value, int places) {
  double rounded = 0;
  return absl::SimpleAtod(absl::StrFormat("%.*f", places, value), &rounded) ? rounded : value;
}

}  // namespace

double Percent(double part, double whole) {
  const double pct = whole > 0 ? 100 * part / whole : 0;
  return std::isfinite(pct) ? pct : 0;
}

double RoundValue(double value) { return Round(value, 4); }
double RoundPct(double pct) { return Round(pct, 2); }

std::string Value(double value) { return absl::StrFormat("%.15g", RoundValue(value)); }
std::string Ms(double ms) { return absl::StrCat(Value(ms), " ms"); }
std::string Pct(double pct) { return absl::StrCat(Value(RoundPct(pct)), "%"); }

Findings JudgeRanks(const Profile& profile, absl::string_view input,
                    absl::FunctionRef<RankFindings(const RankProfile&)> judge) {
  std::vector<Finding> all;
  absl::Status failure;
  bool any_input = false;
  for (const RankProfile& rank : profile.ranks) {
    RankFindings findings = rank.mindspore ? judge(rank) : std::nullopt;
    if (!findings) continue;
    any_input = true;
    failure.Update(findings->status());
    if (!findings->ok()) continue;
    for (Finding& finding : **findings) {
      finding.ranks = {rank.rank};
      all.push_back(std::move(finding));
    }
  }
  if (!any_input) return Lacks(input);
  if (all.empty() && !failure.ok()) return FailedPrecondition(failure.message());
  return all;
}

const Queue* IfSampled(const Input<Queue>& queue) {
  const Queue* read = IfRead(queue);
  return read && read->samples > 0 ? read : nullptr;
}

bool IsStarved(const Queue& queue, const Thresholds& thresholds) {
  return Percent(queue.empty, queue.samples) > thresholds.queue_empty_pct;
}

std::optional<double> SlowGapMs(const RankProfile& rank, const Thresholds& thresholds) {
  const StepTrace* trace = IfRead(rank.mindspore->step_trace);
  if (!trace || RoundValue(trace->average.interval_ms) <= thresholds.step_interval_ms)
    return std::nullopt;
  return trace->average.interval_ms;
}

void ChargeGap(const RankProfile& rank, const Thresholds& thresholds, Finding& finding) {
  if (const std::optional<double> gap_ms = SlowGapMs(rank, thresholds)) {
    finding.SetGainMs(*gap_ms, rank);
    finding.figures.push_back({"iteration_interval_ms", RoundValue(*gap_ms)});
    absl::StrAppend(&finding.evidence, " The device waits ", Ms(*gap_ms), " between steps.");
  } else if (const StepTrace* trace = IfRead(rank.mindspore->step_trace)) {
    absl::StrAppend(&finding.evidence, " The device waits only ", Ms(trace->average.interval_ms),
                    " between steps, so this does not hold the step back yet.");
  }
}

}  // namespace headrace::server::mindspore
