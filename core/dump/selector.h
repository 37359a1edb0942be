#ifndef HEADRACE_CORE_DUMP_SELECTOR_H_
#define HEADRACE_CORE_DUMP_SELECTOR_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/dump/attribute_filter.h"
#include "core/dump/layer_set.h"
#include "core/dump/steps.h"
#include "core/operator/operator.h"
#include "headrace/v1/dump.pb.h"
#include "headrace/v1/dump_rule.pb.h"

namespace headrace {

// A rule, compiled for queries. Immutable, and so thread-safe.
class DumpSelector {
 public:
  struct Layer {
    std::string model;
    std::string om_name;
    std::string op;
    const Operator* definition = nullptr;
  };

  // Fails as NormalizeRule() does.
  static absl::StatusOr<std::shared_ptr<const DumpSelector>> Create(const v1::DumpRule& rule);

  // The normalized rule.
  const v1::DumpRule& rule() const { return rule_; }
  const StepSet& steps() const { return steps_; }
  bool SelectsRank(uint32_t rank) const;

  // GraphEngine's IsLayerNeedDump, narrowed by operator types and attributes, which a null
  // definition fails. With no model and no om_name, `op` is a single op. False while the rule
  // is off.
  bool SelectsLayer(absl::string_view model, absl::string_view om_name, absl::string_view op,
                    const Operator* definition) const;

  // The same answer with its reason, and with the step and rank if the request has them.
  absl::StatusOr<v1::CheckDumpResponse> Check(const v1::CheckDumpRequest& request) const;

  // One line of bounded length on the models, layers, operator types and attributes that match
  // nothing in `known`, with near names, or on filters that only fail together. Otherwise empty.
  std::string DescribeUnmatched(std::span<const Layer> known) const;

 private:
  // The entry that decides for a layer.
  struct Entry {
    enum class Kind { kNone, kAllModels, kSingleOps, kAnyModel, kOmName, kModel };
    Kind kind;
    const LayerSet* layers = nullptr;
  };

  DumpSelector() = default;

  Entry FindEntry(absl::string_view model, absl::string_view om_name) const;
  bool SelectsType(absl::string_view type) const;
  bool HasAttribute(const Operator& definition, size_t filter) const;
  v1::CheckDumpResponse CheckEntry(const v1::CheckDumpRequest& request) const;
  // Why the types or the attributes rule the operator out. Empty if they do not.
  std::string Objection(const Operator& definition) const;

  v1::DumpRule rule_;
  StepSet steps_;
  std::optional<LayerSet> any_model_;
  absl::flat_hash_map<std::string, LayerSet> models_;
  std::vector<AttributeFilter> attributes_;  // In the rule's order.
};

}  // namespace headrace

#endif  // HEADRACE_CORE_DUMP_SELECTOR_H_
