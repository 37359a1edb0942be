#include "core/base/units.h"
#include "server/proposals/proposers/trace_rule.h"

namespace headrace::server {
namespace {

bool IsMeasured(const TraceDevice& device) {
  return device.peak_allocated_bytes && device.memory_bytes > 0U;
}

double UsePct(const TraceDevice& device) {
  if (!IsMeasured(device)) return 0;
  return 100 * static_cast<double>(*device.peak_allocated_bytes) /
         static_cast<double>(*device.memory_bytes);
}

void Examine(const TracedRank& rank) {
  const std::vector<TraceDevice>& devices = rank.trace().devices;
  const auto fullest = std::ranges::max_element(devices, {}, &UsePct);
  if (fullest == devices.end() || UsePct(*fullest) <= rank.thresholds().memory_use_pct) return;
  rank.Hint(
      {.id = "memory.near_limit",
       .title = "The device's memory is nearly full",
       .evidence = absl::StrFormat("Tensors on device %d peak at %s of %s (%.1f%%).",
                                   fullest->index, FormatBytes(*fullest->peak_allocated_bytes),
                                   FormatBytes(*fullest->memory_bytes), UsePct(*fullest)),
       .action = "A larger input may run out of memory. Make room with torch.utils.checkpoint, "
                 "mixed precision, or a smaller batch with accumulated gradients.",
       .figures = {{"peak_allocated_bytes", static_cast<double>(*fullest->peak_allocated_bytes)},
                   {"memory_use_pct", UsePct(*fullest)}}});
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  const auto has_memory = [](const RankProfile& rank) {
    return rank.trace && std::ranges::any_of(rank.trace->devices, &IsMeasured);
  };
  if (std::ranges::none_of(profile.ranks, has_memory)) {
    return Lacks("a trace of a device, recorded with profile_memory=True");
  }
  return ForEachTrace(profile, thresholds, {.device = true}, &Examine);
}

const bool kRegistered = RegisterProposer({"memory", "Device memory near its limit", &Propose});

}  // namespace

}  // namespace headrace::server
