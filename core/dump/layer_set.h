#ifndef HEADRACE_CORE_DUMP_LAYER_SET_H_
#define HEADRACE_CORE_DUMP_LAYER_SET_H_

#include <google/protobuf/repeated_field.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace headrace {

// "name-regex(RE2)", for a whole name, or "name-contains(TEXT)", for part of a short name.
class LayerPattern {
 public:
  // Whether a layer is meant as a pattern, valid or not, and not as an exact name.
  static bool IsPattern(absl::string_view layer);
  // What stands between the brackets, if the layer is a pattern of that kind.
  static std::optional<absl::string_view> RegexOf(absl::string_view layer);
  static std::optional<absl::string_view> SubstringOf(absl::string_view layer);

  static absl::StatusOr<LayerPattern> Parse(absl::string_view layer);

  bool Matches(absl::string_view op) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::shared_ptr<const re2::RE2> regex_;
  std::string lower_substring_;  // Used if there is no regex.
};

// The layers of one model entry. Immutable, and so thread-safe.
class LayerSet {
 public:
  static absl::StatusOr<LayerSet> Create(
      const google::protobuf::RepeatedPtrField<std::string>& layers);

  // An entry with no layers stands for all of them.
  bool all() const { return names_.empty() && patterns_.empty(); }
  // The name or pattern that selects `op`, or null.
  const std::string* Find(absl::string_view op) const;
  const std::vector<LayerPattern>& patterns() const { return patterns_; }

 private:
  absl::flat_hash_set<std::string> names_;
  std::vector<LayerPattern> patterns_;
};

}  // namespace headrace

#endif  // HEADRACE_CORE_DUMP_LAYER_SET_H_
