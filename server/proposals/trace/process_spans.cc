#include "server/proposals/trace/process_spans.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "server/proposals/trace/span_kinds.h"

namespace headrace::server {
namespace {

constexpr int kMaxInnerCalls = 16;

enum class Process { kHost, kCann, kHardware, kCommunication, kOverlap, kLegacyCuda };

Process ProcessNamed(const std::string& name) {
  if (name == "CANN" || name == "AscendCL") return Process::kCann;
  if (name == "Ascend Hardware") return Process::kHardware;
  if (name == "HCCL" || name == "Communication") return Process::kCommunication;
  if (name == "Overlap Analysis") return Process::kOverlap;
  return name == "CUDA functions" ? Process::kLegacyCuda : Process::kHost;
}

std::optional<SpanKind> KindIn(Process process, const std::string& name) {
  switch (process) {
    case Process::kHost:
      return SpanKind::kOperator;
    case Process::kCann:
      return SpanKind::kRuntime;
    case Process::kHardware:
      return KindOfAscendTask(name);
    case Process::kCommunication:
      // The other spans here are the parts of a collective.
      if (KindOfAscendTask(name) == SpanKind::kCollective) return SpanKind::kCollective;
      break;
    case Process::kOverlap:
      if (name == "Computing") return SpanKind::kKernel;
      if (name == "Communication") return SpanKind::kCollective;
      break;
    case Process::kLegacyCuda:  // The host's operators again.
      break;
  }
  return std::nullopt;
}

// Gives each call that a flow leaves, and the tasks that it reaches, one correlation.
void Correlate(const std::vector<LaunchFlow>& flows, std::vector<Span>& spans) {
  using Place = std::pair<uint16_t, int64_t>;
  const auto start = [](const Span& span) { return Place(span.thread, span.begin_ns); };
  std::ranges::sort(spans, {}, start);
  const auto span_at = [&](const LaunchFlow& flow) -> Span* {
    auto span = std::ranges::upper_bound(spans, Place(flow.thread, flow.time_ns), {}, start);
    // Calls nest, so those that began last may have ended.
    for (int tries = 0; tries < kMaxInnerCalls && span != spans.begin(); ++tries) {
      if ((--span)->thread != flow.thread) break;
      if (span->end_ns >= flow.time_ns) return &*span;
    }
    return nullptr;
  };
  absl::flat_hash_map<uint64_t, uint64_t> correlations;
  for (const LaunchFlow& flow : flows) {
    Span* const call = flow.at_host ? span_at(flow) : nullptr;
    if (call == nullptr || call->kind != SpanKind::kRuntime) continue;
    correlations[flow.id] = call->correlation = call - spans.data() + 1;
  }
  for (const LaunchFlow& flow : flows) {
    Span* const task = flow.at_host ? nullptr : span_at(flow);
    if (task != nullptr && task->on_device()) task->correlation = correlations[flow.id];
  }
}

}  // namespace

void AddSpansByProcess(std::vector<Span> spans, const std::vector<TraceThread>& threads,
                       const std::vector<LaunchFlow>& flows, Timeline& timeline) {
  std::vector<Process> processes;
  absl::flat_hash_map<std::string, uint16_t> host_threads;
  for (const TraceThread& thread : threads) {
    const Process process = ProcessNamed(thread.process);
    if (process == Process::kHost) host_threads.emplace(thread.tid, processes.size());
    if (process == Process::kCann || process == Process::kHardware) {
      timeline.vendor = Vendor::kAscend;
    }
    processes.push_back(process);
  }

  size_t kept = 0;
  bool has_kernels = false;
  bool has_collectives = false;
  for (Span span : spans) {
    const std::optional<SpanKind> kind = KindIn(processes[span.thread], timeline.names[span.name]);
    if (!kind) continue;
    span.kind = *kind;
    spans[kept++] = span;
    if (processes[span.thread] == Process::kOverlap) continue;
    has_kernels |= kind == SpanKind::kKernel;
    has_collectives |= kind == SpanKind::kCollective;
  }
  spans.resize(kept);
  if (!flows.empty()) Correlate(flows, spans);

  for (Span& span : spans) {
    const Process process = processes[span.thread];
    // The summary repeats the tasks, so it counts only where they are missing.
    if (process == Process::kOverlap &&
        (span.kind == SpanKind::kKernel ? has_kernels : has_collectives)) {
      continue;
    }
    // CANN is shown as a process of its own, but runs on the threads of the operators that call it.
    if (process == Process::kCann) {
      const auto host = host_threads.find(threads[span.thread].tid);
      if (host != host_threads.end()) span.thread = host->second;
    }
    timeline.spans.push_back(span);
  }
}

}  // namespace headrace::server
