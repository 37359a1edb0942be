#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/proposals/mindspore/judging.h"
#include "server/proposals/proposer.h"

namespace headrace::server::mindspore {
namespace {

std::optional<Finding> FindGap(const RankProfile& rank, const StepTimes& step,
                               const Thresholds& thresholds) {
  if (!SlowGapMs(rank, thresholds)) return std::nullopt;
  const double gap_pct = Percent(step.interval_ms, step.total_ms);
  Finding finding{.id = "input.step_interval",
                  .title = "The device waits between steps",
                  .evidence = absl::StrCat("The forward pass starts ", Ms(step.interval_ms),
                                           " after the previous step ends, which is ", Pct(gap_pct),
                                           " of the ", Ms(step.total_ms), " step. The limit is ",
                                           Ms(thresholds.step_interval_ms), "."),
                  .action =
                      "Speed up the way from data to launch: pass dataset_sink_mode=True, raise "
                      "num_parallel_workers in the "
                      "data pipeline, and keep slow callbacks from running at every step.",
                  .figures = {{"iteration_interval_ms", RoundValue(step.interval_ms)},
                              {"iteration_interval_pct", RoundPct(gap_pct)},
                              {"step_ms", RoundValue(step.total_ms)},
                              {"threshold_ms", thresholds.step_interval_ms}}};
  finding.SetGainMs(step.interval_ms, rank);
  return finding;
}

std::optional<Finding> FindTail(const RankProfile& rank, const StepTrace& trace,
                                const Thresholds& thresholds) {
  const StepTimes& step = trace.average;
  const double tail_pct = Percent(step.tail_ms, step.total_ms);
  const double collectives_ms = std::min(trace.collectives_in_tail_ms, step.tail_ms);
  const double collectives_pct = Percent(collectives_ms, step.total_ms);
  Finding finding{
      .evidence = absl::StrCat("The tail after the backward pass takes ", Ms(step.tail_ms),
                               ", which is ", Pct(tail_pct), " of the ", Ms(step.total_ms),
                               " step; the passes take ", Ms(step.passes_ms), ". "),
      .figures = {{"tail_ms", RoundValue(step.tail_ms)},
                  {"tail_pct", RoundPct(tail_pct)},
                  {"fp_and_bp_ms", RoundValue(step.passes_ms)},
                  {"step_ms", RoundValue(step.total_ms)},
                  {"collectives_in_tail_ms", RoundValue(collectives_ms)}}};

  const bool filled = Percent(collectives_ms, step.tail_ms) >= thresholds.filled_tail_pct ||
                      collectives_pct >= thresholds.moderate_pct;
  if (collectives_ms > 0 && filled && collectives_pct >= thresholds.least_gain_pct) {
    const double longest_ms = std::min(trace.longest_in_tail_ms, collectives_ms);
    finding.id = "communication.tail";
    finding.title = "The step waits for a collective after the backward pass";
    absl::StrAppend(&finding.evidence, "Collectives run for ", Ms(collectives_ms), " of the tail");
    absl::StrAppend(&finding.evidence,
                    RoundValue(longest_ms) == RoundValue(collectives_ms)
                        ? ", all of it"
                        : absl::StrCat(", ", Ms(longest_ms), " of it"),
                    " in ", trace.longest_in_tail, ".");
    finding.action =
        "Make the last all-reduce smaller, so that more gradients are exchanged during the "
        "backward pass: add split "
        "points with set_auto_parallel_context(all_reduce_fusion_config=[...]) or with the layers' "
        "set_comm_fusion(). "
        "If it stays long, look for a slow rank or link.";
    finding.figures.push_back({"in_tail_ms", RoundValue(longest_ms), trace.longest_in_tail});
    finding.SetGainMs(collectives_ms, rank);
    return finding;
  }
  if (tail_pct < thresholds.long_tail_pct) return std::nullopt;
  finding.id = "compute.tail";
  finding.title = "Much of the step comes after the backward pass";
  absl::StrAppend(&finding.evidence, collectives_ms > 0
                                         ? absl::StrCat("Collectives run for only ",
                                                        Ms(collectives_ms), " of the tail.")
                                         : "The step trace shows no collective in the tail.");
  finding.action =
      "Look at what follows the gradients: the optimizer, gradient clipping and overflow checks. "
      "Use a fused optimizer, "
      "or accumulate gradients so that it runs less often.";
  return finding;
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  return JudgeRanks(profile, "a MindSpore step trace, step_trace_raw_*_detail_time.csv",
                    [&](const RankProfile& rank) -> RankFindings {
                      const Input<StepTrace>& trace = rank.mindspore->step_trace;
                      if (!trace) return std::nullopt;
                      if (!trace->ok()) return trace->status();
                      std::vector<Finding> findings;
                      if (auto gap = FindGap(rank, (*trace)->average, thresholds))
                        findings.push_back(*std::move(gap));
                      if (auto tail = FindTail(rank, **trace, thresholds))
                        findings.push_back(*std::move(tail));
                      return findings;
                    });
}

const bool kRegistered = RegisterProposer(
    {"step_trace", "A gap between MindSpore's steps, and a long tail after the backward pass",
     &Propose});

}  // namespace
}  // namespace headrace::server::mindspore
