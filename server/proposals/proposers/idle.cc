#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "server/proposals/proposers/trace_rule.h"

namespace headrace::server {
namespace {

constexpr size_t kRangesListed = 4;

bool Mentions(const std::string& name, std::initializer_list<const char*> words) {
  const std::string lower = absl::AsciiStrToLower(name);
  return std::ranges::any_of(words,
                             [&](const char* word) { return absl::StrContains(lower, word); });
}

std::string Subject(const IdleRange& range) {
  if (range.kind == IdleRange::Kind::kShortOperators) return "many short operators";
  if (range.kind == IdleRange::Kind::kUnrecorded) return "code that the trace does not name";
  return range.name;
}

bool Dominates(const NamedTime& part, const IdleRange& range) {
  return part.ns >= range.gaps.From(0) / 2;
}

std::string Action(const IdleRange& range) {
  if (Dominates(range.top_call, range)) {
    if (Mentions(range.top_call.name, {"alloc", "free"})) {
      return "The allocator is going to the driver for memory. Do not call empty_cache() in the "
             "loop, keep shapes constant, and try "
             "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
    }
    return absl::StrFormat(
        "The time goes into the driver's %s. If that is start-up, profile after a few warm-up "
        "steps; if not, call it less often.",
        range.top_call.name);
  }
  if (range.kind == IdleRange::Kind::kUnrecorded) {
    return "Find that code: profile again with with_stack=True, or wrap the loop's parts in "
           "torch.profiler.record_function(). "
           "A custom loader, logging and garbage collection are common causes.";
  }
  if (Mentions(range.name, {"optimizer"})) {
    return "Cut the optimizer's work on the host: use fused=True or foreach=True if it has them, "
           "keep its state on the device, "
           "or accumulate gradients so that it runs less often.";
  }
  if (range.kind == IdleRange::Kind::kShortOperators ||
      Mentions(range.name, {"forward", "backward"})) {
    return "The host dispatches operators more slowly than the device runs them. Use "
           "torch.compile(model, mode=\"reduce-overhead\") or a "
           "larger batch, and check that the process has a CPU core to itself.";
  }
  if (range.name.starts_with("aten::")) {
    return absl::StrFormat(
        "%s does its work on the host. Check that its tensors are on the device, and make constant "
        "tensors once, outside the loop.",
        range.name);
  }
  return absl::StrFormat(
      "Take %s off the step's path: move it to the loader's workers or a background thread, do it "
      "on the device, or do it less often.",
      range.name);
}

void Examine(const TracedRank& rank) {
  const double limit_us = rank.thresholds().launch_gap_us;
  const auto idle_ns = [&](const IdleRange& range) { return range.gaps.From(limit_us); };
  std::vector<IdleRange> ranges = rank.trace().idle.ranges;
  std::ranges::stable_sort(ranges, std::greater(), idle_ns);
  if (ranges.empty() || !rank.Matters(idle_ns(ranges.front()))) return;

  const IdleRange& top = ranges.front();
  Finding finding = {
      .id = "host.idle_range",
      .title = "The device is idle while the host is in " + Subject(top),
      .evidence = absl::StrFormat("The device has nothing to run for %s while the host is in %s.",
                                  rank.Time(idle_ns(top)), Subject(top)),
      .action = Action(top),
      .figures = {{"idle_ms", rank.Ms(idle_ns(top)), Subject(top)}}};
  const NamedTime& inside = Dominates(top.top_call, top) ? top.top_call : top.top_operator;
  if (top.kind == IdleRange::Kind::kNamed && Dominates(inside, top) && inside.name != top.name) {
    absl::StrAppendFormat(&finding.evidence, " Most of that is in %s.", inside.name);
  }
  for (size_t i = 1; i < std::min(ranges.size(), kRangesListed) && rank.Matters(idle_ns(ranges[i]));
       ++i) {
    absl::StrAppendFormat(&finding.evidence, " It is also idle for %s in %s.",
                          rank.Time(idle_ns(ranges[i])), Subject(ranges[i]));
    finding.figures.push_back({"idle_ms", rank.Ms(idle_ns(ranges[i])), Subject(ranges[i])});
    const std::string action = Action(ranges[i]);
    if (rank.trace().Pct(idle_ns(ranges[i])) >= rank.thresholds().moderate_pct &&
        !absl::StrContains(finding.action, action)) {
      absl::StrAppendFormat(&finding.action, " For %s: %s", Subject(ranges[i]), action);
    }
  }
  rank.Propose(std::move(finding), idle_ns(top));
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  return ForEachTrace(profile, thresholds, {.host = true, .device = true}, &Examine);
}

const bool kRegistered =
    RegisterProposer({"idle", "Idle device time, by the host range that covers it", &Propose});

}  // namespace

}  // namespace headrace::server
