#ifndef HEADRACE_SERVER_PROPOSALS_TRACE_SPAN_KINDS_H_
#define HEADRACE_SERVER_PROPOSALS_TRACE_SPAN_KINDS_H_

#include <optional>
#include <string_view>

#include "server/proposals/trace/timeline.h"

// What the categories and names of each profiler mean.
namespace headrace::server {

enum class Category {
  kNone,   // Only the event's process can tell what it is.
  kOther,  // Not work, as far as is known.
  kOperator,
  kAnnotation,
  kDeviceAnnotation,
  kPython,
  kRuntime,
  kKernel,
  kMtia,
  kCopy,
  kFill,
};

// Takes the old names and the new, in any letter case.
Category ParseCategory(std::string_view text);

// Each is empty for a span that is no work of its own, such as a wait on the device.
std::optional<SpanKind> KindOf(Category category, std::string_view name);
std::optional<SpanKind> KindOfAscendTask(std::string_view name);

// From the names of the runtime's calls, or failing that of the devices.
Vendor GuessVendor(const Timeline& timeline);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_TRACE_SPAN_KINDS_H_
