#include "client/job/layer_table.h"

#include <vector>

namespace headrace {
namespace {

// Names that hold the step's number would otherwise fill the memory.
constexpr size_t kMaxLayers = 200'000;

}  // namespace

void LayerTable::SetRule(std::shared_ptr<const DumpSelector> selector) {
  selector_ = std::move(selector);
  ++serial_;
}

bool LayerTable::SetOperator(const DumpSite& site, const Operator* definition, uint32_t number) {
  Layer* layer = FindOrAdd(site);
  if (layer != nullptr) *layer = {std::string(site.om_name), definition, number};
  return layer != nullptr;
}

std::string LayerTable::DescribeUnmatched() const {
  std::vector<DumpSelector::Layer> known;
  for (const auto& [key, layer] : layers_) {
    known.push_back(
        {std::string(key.first), layer.om_name, std::string(key.second), layer.definition});
  }
  return selector_->DescribeUnmatched(known);
}

LayerTable::Layer* LayerTable::FindOrAdd(const DumpSite& site) {
  if (const auto found = layers_.find(Key{site.model, site.op}); found != layers_.end()) {
    return &found->second;
  }
  if (layers_.size() == kMaxLayers) return nullptr;
  const absl::string_view both = names_.emplace_back(absl::StrCat(site.model, site.op));
  return &layers_[Key{both.substr(0, site.model.size()), both.substr(site.model.size())}];
}

const LayerTable::Layer& LayerTable::DecideAfresh(const DumpSite& site) {
  Layer* found = FindOrAdd(site);
  Layer& layer = found ? *found : unlisted_;
  layer.om_name = std::string(site.om_name);
  layer.decided_for = serial_;
  layer.selected = selector_->SelectsLayer(site.model, site.om_name, site.op, layer.definition);
  return layer;
}

}  // namespace headrace
