#include "server/proposals/summary/host_ranges.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace headrace::server {
namespace {

using Layer = HostRanges::Layer;

constexpr uint32_t kUnrecorded = kNoName;
constexpr uint32_t kShortOperators = kNoName - 1;
// No one operator that is shorter is to blame; their number is.
constexpr int64_t kShortOperatorNs = 1'000'000;
constexpr double kWrapperShareOfTime = 0.8;
constexpr double kWrapperShareOfLaunches = 0.9;
constexpr size_t kMostLabels = 1 << 16;
constexpr size_t kRangesKept = 32;

// By name: its spans cover nearly all of the window, and of the launches.
std::vector<bool> FindWrappers(const LinkedTrace& trace) {
  std::vector<double> ns(trace.names.size());
  for (const Span& span : trace.spans) ns[span.name] += Extent(span).Within(trace.window).ns();
  std::vector<int64_t> issued;
  for (const DeviceWork& work : trace.work) {
    if (trace.window.Contains(work.issued_ns())) issued.push_back(work.issued_ns());
  }
  std::ranges::stable_sort(issued);
  std::vector<double> launches(trace.names.size());
  std::vector<bool> wrappers(trace.names.size());
  for (const Span& span : trace.spans) {
    if (ns[span.name] < kWrapperShareOfTime * trace.window.ns()) continue;
    if (trace.names.traits(span.name).aten) continue;
    launches[span.name] += static_cast<double>(std::ranges::lower_bound(issued, span.end_ns) -
                                               std::ranges::lower_bound(issued, span.begin_ns));
    wrappers[span.name] =
        launches[span.name] >= kWrapperShareOfLaunches * static_cast<double>(issued.size());
  }
  return wrappers;
}

// Gives each instant to the open span that began last.
Layer Innermost(const std::vector<const Span*>& spans) {
  Layer layer;
  std::vector<const Span*> open;
  int64_t now = 0;
  const auto advance = [&](int64_t until) {
    while (!open.empty() && now < until) {
      const Span& top = *open.back();
      const int64_t end = std::min(top.end_ns, until);
      if (now < end) layer.push_back({{std::exchange(now, end), end}, top.name, top.name});
      if (top.end_ns <= now) open.pop_back();
    }
    now = until;
  };
  for (const Span* span : spans) {
    advance(span->begin_ns);
    open.push_back(span);
  }
  advance(std::numeric_limits<int64_t>::max());
  return layer;
}

// Gives each instant to the open span that began first.
void AddOutermost(Layer& layer, const Span& span, uint32_t label) {
  const int64_t begin = layer.empty() ? span.begin_ns : std::max(span.begin_ns, layer.back().end);
  if (begin < span.end_ns) layer.push_back({{begin, span.end_ns}, span.name, label});
}

void AddOverlaps(const Layer& layer, Interval range, TimeByName& times) {
  Split(
      range, layer,
      [&](Interval part, const HostRanges::Segment& segment) { times[segment.name] += part.ns(); },
      [](Interval) {});
}

}  // namespace

HostRanges::HostRanges(const LinkedTrace& trace) : names_(trace.names) {
  const std::vector<bool> wrappers = FindWrappers(trace);
  std::vector<const Span*> annotations;
  std::vector<const Span*> frames;
  for (const Span& span : trace.spans) {
    if (span.on_device() || !trace.drives_device[span.thread]) continue;
    if (span.kind == SpanKind::kRuntime) AddOutermost(calls_, span, span.name);
    if (span.kind == SpanKind::kPython && !names_.traits(span.name).built_in) {
      frames.push_back(&span);
    }
    if (wrappers[span.name]) continue;
    if (span.kind == SpanKind::kAnnotation) annotations.push_back(&span);
    if (span.kind == SpanKind::kOperator) {
      const bool is_short = Extent(span).length() < kShortOperatorNs;
      AddOutermost(operators_, span, is_short ? kShortOperators : span.name);
    }
  }
  annotations_ = Innermost(annotations);
  frames_ = Innermost(frames);
}

void HostRanges::Add(Interval part, int64_t gap_ns) { AddFrom(0, part, gap_ns); }

void HostRanges::AddFrom(size_t layer, Interval part, int64_t gap_ns) {
  const std::array layers = {&annotations_, &operators_, &frames_, &calls_};
  if (layer == layers.size()) return Charge(kUnrecorded, part, gap_ns);
  Split(
      part, *layers[layer],
      [&](Interval covered, const Segment& segment) { Charge(segment.label, covered, gap_ns); },
      [&](Interval bare) { AddFrom(layer + 1, bare, gap_ns); });
}

void HostRanges::Charge(uint32_t label, Interval part, int64_t gap_ns) {
  if (tallies_.size() >= kMostLabels && !tallies_.contains(label)) return;
  Tally& tally = tallies_[label];
  tally.gaps.Add(gap_ns, part.ns());
  AddOverlaps(operators_, part, tally.operators);
  AddOverlaps(calls_, part, tally.calls);
}

std::vector<IdleRange> HostRanges::Largest() const {
  std::vector<std::pair<double, uint32_t>> order;
  for (const auto& [label, tally] : tallies_) order.emplace_back(-tally.gaps.From(0), label);
  std::ranges::sort(order);
  order.resize(std::min(order.size(), kRangesKept));
  std::vector<IdleRange> ranges;
  for (const auto& [unused, label] : order) {
    const Tally& tally = tallies_.at(label);
    IdleRange& range = ranges.emplace_back();
    if (label == kUnrecorded) {
      range.kind = IdleRange::Kind::kUnrecorded;
    } else if (label == kShortOperators) {
      range.kind = IdleRange::Kind::kShortOperators;
    } else {
      range.name = names_.Short(label);
    }
    range.gaps = tally.gaps;
    range.top_operator = names_.Largest(tally.operators);
    range.top_call = names_.Largest(tally.calls);
  }
  return ranges;
}

}  // namespace headrace::server
