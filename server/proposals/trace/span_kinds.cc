#include "server/proposals/trace/span_kinds.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"

namespace headrace::server {
namespace {

using Words = std::initializer_list<std::string_view>;

bool StartsWithAny(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.starts_with(word); });
}

bool ContainsAny(std::string_view text, Words words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

std::string Lower(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

SpanKind KindOfKernel(std::string_view name) {
  const bool collective =
      StartsWithAny(name, {"nccl", "rccl", "msccl", "hccl", "hcom_", "oneccl_"}) ||
      ContainsAny(name, {"ncclKernel", "ncclDevKernel", "rcclGenericKernel"});
  return collective ? SpanKind::kCollective : SpanKind::kKernel;
}

std::optional<SpanKind> KindOfMtiaTask(std::string_view name) {
  if (name.starts_with("dma")) return SpanKind::kCopy;
  if (name.starts_with("collective_subgraph")) return SpanKind::kCollective;
  if (StartsWithAny(name, {"Stream Wait", "event_wait", "event_record"})) return std::nullopt;
  return KindOfKernel(name);
}

}  // namespace

Category ParseCategory(std::string_view text) {
  static constexpr std::pair<std::string_view, Category> kCategories[] = {
      {"", Category::kNone},
      {"cpu_op", Category::kOperator},
      {"operator", Category::kOperator},
      {"user_annotation", Category::kAnnotation},
      {"gpu_user_annotation", Category::kDeviceAnnotation},
      {"python_function", Category::kPython},
      {"python", Category::kPython},
      {"kernel", Category::kKernel},
      {"mtia_ccp_events", Category::kMtia},
      {"gpu_memcpy", Category::kCopy},
      {"memcpy", Category::kCopy},
      {"gpu_memset", Category::kFill},
      {"memset", Category::kFill},
  };
  const std::string lower = Lower(text);
  for (const auto& [name, category] : kCategories) {
    if (lower == name) return category;
  }
  const bool is_call = lower.ends_with("runtime") || lower.ends_with("_driver");
  return is_call ? Category::kRuntime : Category::kOther;
}

std::optional<SpanKind> KindOf(Category category, std::string_view name) {
  if (name.starts_with("enumerate(Data")) return SpanKind::kLoader;
  if (category == Category::kDeviceAnnotation) return std::nullopt;
  if (name.starts_with("ProfilerStep#")) return SpanKind::kStep;
  switch (category) {
    case Category::kNone:
    case Category::kOperator:
      return SpanKind::kOperator;
    case Category::kAnnotation:
      return SpanKind::kAnnotation;
    case Category::kPython:
      return SpanKind::kPython;
    case Category::kRuntime:
      return SpanKind::kRuntime;
    case Category::kKernel:
      return KindOfKernel(name);
    case Category::kMtia:
      return KindOfMtiaTask(name);
    case Category::kCopy:
      return SpanKind::kCopy;
    case Category::kFill:
      return SpanKind::kFill;
    case Category::kDeviceAnnotation:
    case Category::kOther:
      break;
  }
  return std::nullopt;
}

std::optional<SpanKind> KindOfAscendTask(std::string_view name) {
  std::string task = Lower(name);
  std::ranges::replace(task, ' ', '_');
  if (StartsWithAny(task, {"memcpy", "sdma", "pcie_dma"})) return SpanKind::kCopy;
  if (task.starts_with("memset_async")) return SpanKind::kFill;
  if (StartsWithAny(task, {"notify_", "event_", "profiling_", "profiler_trace", "stream_", "label_",
                           "model_execute", "model_maintain", "place_holder", "write_value",
                           "mem_wait_value", "mem_write_value", "capture_"})) {
    return std::nullopt;
  }
  return StartsWithAny(task, {"hcom", "hccl"}) ? SpanKind::kCollective : SpanKind::kKernel;
}

Vendor GuessVendor(const Timeline& timeline) {
  for (const Span& span : timeline.spans) {
    if (span.kind != SpanKind::kRuntime) continue;
    if (timeline.names[span.name].starts_with("hip")) return Vendor::kAmd;
    if (timeline.names[span.name].starts_with("cu")) return Vendor::kNvidia;
  }
  for (const TraceDevice& device : timeline.devices) {
    if (ContainsAny(device.name, {"AMD", "Radeon", "Instinct"})) return Vendor::kAmd;
    if (ContainsAny(device.name, {"NVIDIA", "Tesla", "GeForce", "Quadro"})) return Vendor::kNvidia;
  }
  return Vendor::kUnknown;
}

}  // namespace headrace::server
