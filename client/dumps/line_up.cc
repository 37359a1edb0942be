#include "client/dumps/line_up.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace headrace {
namespace {

using Layers = std::map<std::string, std::set<std::string>>;

auto KeyOf(const v1::TensorPlace& place, const std::string& model, uint32_t occurrence) {
  return std::tuple(model, place.op(), place.role(), place.slot(), place.label(), place.gradient(),
                    occurrence);
}
using Key = decltype(KeyOf({}, "", 0));

Layers LayersByModel(const std::vector<StepRecord>& records) {
  Layers layers;
  for (const StepRecord& each : records)
    layers[each.record.place().model()].insert(each.record.place().op());
  return layers;
}

std::map<std::string, std::string> FindRenamedModels(const Layers& a, const Layers& b) {
  std::multimap<std::string, std::string> candidates;
  std::map<std::string, int> claims;
  for (const auto& [model_a, layers_a] : a) {
    if (b.contains(model_a)) continue;
    for (const auto& [model_b, layers_b] : b) {
      const auto in_b = [&layers = layers_b](const std::string& layer) {
        return layers.contains(layer);
      };
      if (a.contains(model_b) || std::ranges::none_of(layers_a, in_b)) continue;
      candidates.emplace(model_a, model_b);
      ++claims[model_b];
    }
  }
  std::map<std::string, std::string> renamed;
  for (const auto& [model_a, model_b] : candidates) {
    if (candidates.count(model_a) == 1 && claims[model_b] == 1) renamed[model_a] = model_b;
  }
  return renamed;
}

}  // namespace

absl::StatusOr<std::vector<StepRecord>> ReadStep(const DumpSource& source,
                                                 const std::vector<v1::StepDump>& dumps) {
  // Time orders the models. Within one, the index does, even if the clock was set back.
  std::multimap<uint64_t, StepRecord> by_time;
  for (const v1::StepDump& dump : dumps) {
    absl::StatusOr<v1::DumpIndex> index = source.ReadIndex(dump);
    // The step's first tensor is still on its way.
    if (absl::IsNotFound(index.status())) continue;
    HEADRACE_RETURN_IF_ERROR(index.status());
    uint64_t time = 0;
    for (v1::DumpRecord& record : *index->mutable_records()) {
      time = std::max(time, record.timestamp_micros());
      by_time.emplace(time, StepRecord{std::move(record), &dump});
    }
  }
  std::vector<StepRecord> records;
  std::map<Key, uint32_t> seen;
  for (auto& [time, each] : by_time) {
    each.occurrence = seen[KeyOf(each.record.place(), each.record.place().model(), 0)]++;
    records.push_back(std::move(each));
  }
  return records;
}

Lineup LineUp(const std::vector<StepRecord>& a, const std::vector<StepRecord>& b) {
  Lineup lineup = {.renamed_models = FindRenamedModels(LayersByModel(a), LayersByModel(b))};
  std::map<Key, const StepRecord*> waiting;
  for (const StepRecord& each : b)
    waiting[KeyOf(each.record.place(), each.record.place().model(), each.occurrence)] = &each;
  for (const StepRecord& each : a) {
    const v1::TensorPlace& place = each.record.place();
    const auto renamed = lineup.renamed_models.find(place.model());
    const std::string& model =
        renamed == lineup.renamed_models.end() ? place.model() : renamed->second;
    if (const auto match = waiting.extract(KeyOf(place, model, each.occurrence))) {
      lineup.pairs.push_back({&each, match.mapped()});
    } else {
      lineup.unmatched[0].push_back(&each);
    }
  }
  for (const auto& entry : waiting) lineup.unmatched[1].push_back(entry.second);
  std::ranges::sort(lineup.unmatched[1]);
  return lineup;
}

}  // namespace headrace
