#ifndef HEADRACE_SERVER_PROPOSALS_TRACE_PROCESS_SPANS_H_
#define HEADRACE_SERVER_PROPOSALS_TRACE_PROCESS_SPANS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "server/proposals/trace/timeline.h"

// Spans with no category, as Ascend's profiler and PyTorch's legacy one write them. Their process
// says what they are, and its name may come at the end of the file.
namespace headrace::server {

struct TraceThread {
  std::string process;  // Its name, or its pid if it has none.
  std::string tid;
};

// One end of an arrow from a call on the host to the task that it launched.
struct LaunchFlow {
  uint64_t id = 0;
  int64_t time_ns = 0;
  uint16_t thread = 0;
  bool at_host = false;
};

// Adds those of `spans` that are work to the timeline, and sets its vendor if they are Ascend's.
// `threads` is indexed by Span::thread.
void AddSpansByProcess(std::vector<Span> spans, const std::vector<TraceThread>& threads,
                       const std::vector<LaunchFlow>& flows, Timeline& timeline);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_TRACE_PROCESS_SPANS_H_
