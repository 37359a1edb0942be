#include "server/proposals/summary/collectives.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"

namespace headrace::server {
namespace {

constexpr size_t kRunsKept = 4096;

bool IsBackward(const LinkedTrace& trace, const DeviceWork& work) {
  if (work.span->kind != SpanKind::kKernel) return false;
  if (work.owner() != work.span->name) return work.launch->in_backward;
  return trace.names.traits(work.span->name).backward_kernel;
}

// By step. They are disjoint, and empty for a step without a backward pass.
std::vector<Interval> FindTails(const LinkedTrace& trace) {
  std::vector<Interval> tails(trace.steps.size());
  for (const DeviceWork& work : trace.work) {
    const auto step = trace.StepAt(work.issued_ns());
    if (!step) continue;
    Interval& tail = tails[*step];
    tail.end = std::max(tail.end, work.span->end_ns);
    if (IsBackward(trace, work)) tail.begin = std::max(tail.begin, work.span->end_ns);
  }
  int64_t taken_until = trace.window.begin;
  for (Interval& tail : tails) {
    if (tail.begin == 0) {
      tail = {};
      continue;
    }
    tail = tail.Within({taken_until, trace.window.end});
    taken_until = std::max(taken_until, tail.end);
  }
  return tails;
}

uint64_t StepNumber(const LinkedTrace& trace, size_t step) {
  if (trace.steps.empty()) return 0;
  const std::string& name = trace.names.text(trace.steps[step].name);
  uint64_t number = 0;
  return absl::SimpleAtoi(name.substr(name.rfind('#') + 1), &number) ? number : step;
}

bool IsGloo(const LinkedTrace& trace, const Span& span) {
  return !span.on_device() && trace.names.traits(span.name).gloo;
}

// The host is taken to wait where it runs nothing until a collective has ended. Where it goes on
// while they are all still running, it was only between operators.
double TimeWaitedOnGloo(const LinkedTrace& trace) {
  std::vector<bool> runs_steps(trace.drives_device.size(), trace.steps.empty());
  for (const Span& step : trace.steps) runs_steps[step.thread] = true;
  Intervals working;
  std::vector<int64_t> ends;
  for (const Span& span : trace.spans) {
    if (IsGloo(trace, span)) {
      ends.push_back(std::min(span.end_ns, trace.window.end));
    } else if (runs_steps[span.thread] && !trace.names.traits(span.name).waits_for_peers &&
               (span.kind == SpanKind::kOperator || span.kind == SpanKind::kLoader)) {
      Append(working, Extent(span));
    }
  }
  std::ranges::sort(ends);
  double ns = 0;
  for (const Interval& quiet : Subtract({trace.window}, working)) {
    const auto after = std::ranges::upper_bound(ends, quiet.end);
    if (after != ends.begin()) ns += LengthWithin(trace.gloo, {quiet.begin, *std::prev(after)});
  }
  return ns;
}

}  // namespace

Tail MeasureTail(const LinkedTrace& trace) {
  const std::vector<Interval> tails = FindTails(trace);
  const Intervals exposed = Subtract(trace.collectives, trace.compute);
  Tail result;
  for (const Interval& tail : tails) {
    if (tail.begin != 0) ++result.steps;
    result.ns += tail.ns();
    result.exposed_collective_ns += LengthWithin(exposed, tail);
  }
  TimeByName collectives;
  TimeByName operators;
  Intervals compute;
  for (const DeviceWork& work : trace.work) {
    const auto step = trace.StepAt(work.issued_ns());
    if (!step) continue;
    const Interval part = Extent(*work.span).Within(tails[*step]);
    if (part.length() == 0) continue;
    if (work.span->kind == SpanKind::kCollective) collectives[work.span->name] += part.ns();
    if (work.span->kind == SpanKind::kKernel) {
      operators[work.owner()] += part.ns();
      compute.push_back(part);
    }
  }
  std::ranges::stable_sort(compute, {}, &Interval::begin);
  Intervals merged;
  for (const Interval& part : compute) Append(merged, part);
  result.compute_ns = Length(merged);
  result.top_collective = trace.names.Largest(collectives);
  result.top_operator = trace.names.Largest(operators);
  return result;
}

std::vector<CollectiveRun> ListCollectives(const LinkedTrace& trace) {
  std::map<std::pair<size_t, uint32_t>, std::vector<double>> by_step_and_name;
  const auto add = [&](const Span& span, int64_t issued_ns) {
    const auto step = trace.steps.empty() ? 0 : trace.StepAt(issued_ns);
    if (step) by_step_and_name[{*step, span.name}].push_back(Extent(span).ns());
  };
  for (const DeviceWork& work : trace.work) {
    if (work.span->kind == SpanKind::kCollective) add(*work.span, work.issued_ns());
  }
  if (by_step_and_name.empty()) {
    for (const Span& span : trace.spans) {
      if (IsGloo(trace, span)) add(span, span.begin_ns);
    }
  }
  std::vector<CollectiveRun> runs;
  for (const auto& [group, durations] : by_step_and_name) {
    if (runs.size() == kRunsKept) break;
    CollectiveRun::Key key = {.step = StepNumber(trace, group.first),
                              .name_hash = std::hash<std::string>()(trace.names.text(group.second)),
                              .count = static_cast<uint32_t>(durations.size())};
    for (; key.ordinal < key.count && runs.size() < kRunsKept; ++key.ordinal) {
      runs.push_back({key, durations[key.ordinal]});
    }
  }
  return runs;
}

HostCollectives MeasureHostCollectives(const LinkedTrace& trace, bool has_device) {
  if (trace.gloo.empty()) return {};
  TimeByName times;
  for (const Span& span : trace.spans) {
    if (IsGloo(trace, span)) times[span.name] += Extent(span).Within(trace.window).ns();
  }
  return {.open_ns = Length(trace.gloo),
          .waited_ns = has_device ? 0 : TimeWaitedOnGloo(trace),
          .top = trace.names.Largest(times)};
}

}  // namespace headrace::server
