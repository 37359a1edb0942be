#include "server/proposals/trace/memory_peaks.h"

#include <algorithm>

namespace headrace::server {

void MemoryPeaks::Add(const TraceEvent& event) {
  const auto index = ParseInteger<uint8_t>(event.device);
  const bool on_host = ParseInteger<int>(event.device_type).value_or(0) == 0;
  if (!index || on_host) return;
  Device& device = devices_[*index];
  const auto allocated = ParseInteger<uint64_t>(event.total_allocated);
  device.allocated = std::max(device.allocated, allocated);
  if (allocated) return;
  const auto time = ParseMicroseconds(event.ts);
  const auto bytes = ParseInteger<int64_t>(event.bytes);
  if (!time || !bytes) return;
  device.changes.emplace_back(*time, *bytes);
  ++size_;
}

void MemoryPeaks::MoveInto(std::vector<TraceDevice>& devices) && {
  constexpr int64_t kBeyondAnyMemory = int64_t{1} << 60;
  for (auto& [index, device] : devices_) {
    // What was allocated before the trace began is unknown, so this peak is a lower bound.
    std::ranges::sort(device.changes);
    int64_t held = 0;
    for (const auto& [time, bytes] : device.changes) {
      held = std::clamp<int64_t>(held + std::min(bytes, kBeyondAnyMemory), 0, kBeyondAnyMemory);
      device.allocated = std::max<uint64_t>(device.allocated.value_or(0), held);
    }
    auto listed = std::ranges::find(devices, uint32_t{index}, &TraceDevice::index);
    if (listed == devices.end()) listed = devices.insert(listed, {.index = index});
    listed->peak_allocated_bytes = device.allocated;
  }
}

}  // namespace headrace::server
