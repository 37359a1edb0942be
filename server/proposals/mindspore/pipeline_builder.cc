#include "server/proposals/mindspore/pipeline_builder.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "server/proposals/mindspore/measure.h"

namespace headrace::server::mindspore {

absl::Status PipelineBuilder::Add(Entry entry) {
  // The sampler can see a queue a little over its capacity, but not a percentage's worth.
  constexpr double kMaxUsage = 2;
  if (std::max(pipeline_.size() + 1, edges_.size() + entry.children.size()) >
      kMaxPipelineOperators) {
    return InvalidArgument("the pipeline has over ", kMaxPipelineOperators, " operators");
  }
  if (entry.usage && (*entry.usage < 0 || *entry.usage > kMaxUsage)) {
    return InvalidArgument("operator ", entry.id, " has a queue usage of ", *entry.usage,
                           ", which is not from 0 to 1");
  }
  if (!places_.emplace(entry.id, pipeline_.size()).second)
    return InvalidArgument("operator ", entry.id, " is listed twice");
  for (const int64_t child : entry.children) edges_.emplace_back(pipeline_.size(), child);

  const absl::string_view type = Clip(entry.type, kMaxOperatorNameBytes);
  PipelineOperator& added = pipeline_.emplace_back();
  added.name = absl::StrCat(type, "_", entry.id);
  added.type = std::string(absl::StripSuffix(absl::AsciiStrToLower(type), "op"));
  added.workers = static_cast<uint32_t>(std::clamp<double>(entry.workers, 0, UINT32_MAX));
  if (entry.usage) added.usage_pct = 100 * *entry.usage;
  added.root = entry.root;
  return absl::OkStatus();
}

absl::StatusOr<Pipeline> PipelineBuilder::Build() && {
  for (const auto& [parent, child] : edges_) {
    const auto place = places_.find(child);
    if (place == places_.end()) {
      return InvalidArgument("operator ", child, ", a child of ", Quote(pipeline_[parent].name),
                             ", is not listed");
    }
    pipeline_[parent].children.push_back(place->second);
  }
  return std::move(pipeline_);
}

}  // namespace headrace::server::mindspore
