#ifndef HEADRACE_SERVER_PROPOSALS_TRACE_TIMELINE_H_
#define HEADRACE_SERVER_PROPOSALS_TRACE_TIMELINE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// One trace's spans, classified, before any figure is taken from them.
namespace headrace::server {

enum class SpanKind : uint8_t {
  // On the host.
  kStep,        // ProfilerStep#N, but not its copy on a device's row.
  kLoader,      // enumerate(Data...
  kAnnotation,  // A user's range. Old traces have these as operators.
  kOperator,
  kPython,
  kRuntime,  // A call of the device's runtime or driver: launch, copy, synchronisation, allocation.
  // On a device.
  kKernel,  // One that computes.
  kCollective,
  kCopy,
  kFill,
};

struct Span {
  // Since 1970 where the trace says so. Both lie in [0, 2^62), and no span is longer than 7 days.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  // Joins a runtime call to its device spans; 0 for none.
  uint64_t correlation = 0;
  uint32_t name = 0;    // In Timeline::names.
  uint16_t thread = 0;  // One number for each pid and tid.
  uint8_t device = 0;   // The device's index, for a span on one.
  SpanKind kind = SpanKind::kOperator;

  bool on_device() const { return kind >= SpanKind::kKernel; }
};

enum class Vendor { kUnknown, kNvidia, kAmd, kAscend, kOther };

struct TraceDevice {
  uint32_t index = 0;
  std::string name;
  std::optional<uint64_t> memory_bytes;
  std::optional<int> compute_major;
  std::optional<uint64_t> peak_allocated_bytes;
};

struct Timeline {
  std::vector<Span> spans;  // In no order.
  std::vector<std::string> names;
  Vendor vendor = Vendor::kUnknown;
  std::vector<TraceDevice> devices;
  std::optional<uint32_t> rank;
  std::optional<uint32_t> world_size;
  std::string backend;
  uint64_t event_count = 0;  // Of every phase.
  uint64_t unreadable_events = 0;
  // What was wrong with the file, without its name.
  std::vector<std::string> warnings;
  // False if the steps were inferred from device tasks, so that nothing is known of the host.
  bool has_host = true;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_TRACE_TIMELINE_H_
