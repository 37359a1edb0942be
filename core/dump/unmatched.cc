// DumpSelector::DescribeUnmatched().

#include <algorithm>
#include <map>
#include <set>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/names.h"
#include "core/dump/selector.h"
#include "core/operator/attribute.h"

namespace headrace {
namespace {

using Names = std::set<absl::string_view>;

// Only the first few are put into words, as the search for near names is slow.
class Findings {
 public:
  void Add(absl::FunctionRef<std::string()> describe) {
    if (++count_ <= kMaxShown) shown_.emplace_back(Clip(describe(), kMaxBytesEach));
  }

  void AddUnknown(absl::string_view kind, absl::string_view name, const Names& known) {
    Add([&] {
      const std::vector<std::string> names(known.begin(), known.end());
      return std::string(UnknownName(kind, name, names).message());
    });
  }

  std::string ToString() const {
    std::string text = absl::StrJoin(shown_, " | ");
    if (count_ > kMaxShown) absl::StrAppend(&text, " | and ", count_ - kMaxShown, " more");
    return text;
  }

 private:
  static constexpr size_t kMaxShown = 3;
  static constexpr size_t kMaxBytesEach = 320;

  size_t count_ = 0;
  std::vector<std::string> shown_;
};

void FindLayers(const v1::ModelLayers& entry, const LayerSet& layers, const Names& ops,
                Findings& findings) {
  for (const std::string& layer : entry.layers()) {
    if (!LayerPattern::IsPattern(layer) && !ops.contains(layer)) {
      findings.AddUnknown("layer", layer, ops);
    }
  }
  for (const LayerPattern& pattern : layers.patterns()) {
    if (std::ranges::any_of(ops, [&](absl::string_view op) { return pattern.Matches(op); })) {
      continue;
    }
    findings.Add([&] {
      std::string text = absl::StrCat("no layer matches ", Quote(pattern.text()));
      if (LayerPattern::RegexOf(pattern.text())) text += " as a whole";
      if (!ops.empty()) absl::StrAppend(&text, "; names are like ", Quote(*ops.rbegin()));
      return text;
    });
  }
}

void FindType(const std::string& type, const Names& types, Findings& findings) {
  const auto same = [&](absl::string_view each) { return absl::EqualsIgnoreCase(each, type); };
  if (std::ranges::none_of(types, same)) findings.AddUnknown("operator type", type, types);
}

void FindAttribute(const std::string& text, const AttributeFilter& filter,
                   const std::vector<const Operator*>& definitions, Findings& findings) {
  const v1::AttributeValue* other = nullptr;
  for (const Operator* definition : definitions) {
    const v1::AttributeValue* value = definition->FindAttribute(filter.name());
    if (value == nullptr) continue;
    if (filter.Matches(*value)) return;
    other = value;
  }
  findings.Add([&] {
    if (other != nullptr) {
      return absl::StrCat("no operator has ", Quote(text), "; one has ",
                          Quote(AttributeText(*other)));
    }
    std::set<std::string> names;
    for (const Operator* definition : definitions) {
      for (const auto& attribute : definition->attributes()) names.insert(attribute.first);
    }
    return std::string(
        UnknownName("attribute", filter.name(), {names.begin(), names.end()}).message());
  });
}

}  // namespace

std::string DumpSelector::DescribeUnmatched(std::span<const Layer> known) const {
  Names ops;
  Names models;
  Names types;
  std::map<absl::string_view, Names> ops_by_model;
  std::vector<const Operator*> definitions;
  for (const Layer& layer : known) {
    ops.insert(layer.op);
    for (const std::string* model : {&layer.model, &layer.om_name}) {
      if (!model->empty()) models.insert(*model);
      if (models_.contains(*model)) ops_by_model[*model].insert(layer.op);
    }
    if (layer.definition == nullptr) continue;
    definitions.push_back(layer.definition);
    types.insert(layer.definition->name());
  }

  // Entries that an earlier one hides play no part.
  Findings findings;
  if (!rule_.all_models() && any_model_) {
    FindLayers(rule_.any_model(), *any_model_, ops, findings);
  } else if (!rule_.all_models()) {
    for (const v1::ModelLayers& entry : rule_.models()) {
      if (models.contains(entry.model())) {
        FindLayers(entry, models_.at(entry.model()), ops_by_model[entry.model()], findings);
      } else {
        findings.AddUnknown("model", entry.model(), models);
      }
    }
  }
  for (const std::string& type : rule_.op_types()) FindType(type, types, findings);
  for (int i = 0; i < rule_.attributes_size(); ++i) {
    FindAttribute(rule_.attributes(i), attributes_[i], definitions, findings);
  }

  std::string text = findings.ToString();
  const bool filtered = !rule_.op_types().empty() || !attributes_.empty();
  const auto selected = [this](const Layer& layer) {
    return SelectsLayer(layer.model, layer.om_name, layer.op, layer.definition);
  };
  if (text.empty() && filtered && rule_.enabled() && std::ranges::none_of(known, selected)) {
    return "no layer has the rule's name, operator type and attributes all at once";
  }
  return text;
}

}  // namespace headrace
