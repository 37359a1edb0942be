#include "core/dump/layer_set.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {
namespace {

constexpr absl::string_view kRegexPrefix = "name-regex(";
constexpr absl::string_view kSubstringPrefix = "name-contains(";
constexpr int64_t kMaxRegexBytes = 1 << 20;

std::optional<absl::string_view> Argument(absl::string_view layer, absl::string_view prefix) {
  if (!absl::StartsWithIgnoreCase(layer, prefix) || !absl::EndsWith(layer, ")")) {
    return std::nullopt;
  }
  return layer.substr(prefix.size(), layer.size() - prefix.size() - 1);
}

// "Conv2D" of "Default/Conv2D-op12". A name with no scope or number is kept whole.
absl::string_view ShortName(absl::string_view op) {
  op.remove_prefix(op.rfind('/') + 1);
  return op.substr(0, op.rfind('-'));
}

}  // namespace

bool LayerPattern::IsPattern(absl::string_view layer) {
  return absl::StartsWithIgnoreCase(layer, kRegexPrefix) ||
         absl::StartsWithIgnoreCase(layer, kSubstringPrefix);
}

std::optional<absl::string_view> LayerPattern::RegexOf(absl::string_view layer) {
  return Argument(layer, kRegexPrefix);
}

std::optional<absl::string_view> LayerPattern::SubstringOf(absl::string_view layer) {
  return Argument(layer, kSubstringPrefix);
}

absl::StatusOr<LayerPattern> LayerPattern::Parse(absl::string_view layer) {
  LayerPattern pattern;
  pattern.text_ = std::string(layer);
  const std::optional<absl::string_view> regex = RegexOf(layer);
  const std::optional<absl::string_view> argument = regex ? regex : SubstringOf(layer);
  if (!argument) return InvalidArgument("the layer ", Quote(layer), " lacks its closing bracket");
  if (argument->empty()) {
    return InvalidArgument("the layer ", Quote(layer), " has nothing between its brackets");
  }
  if (!regex) {
    pattern.lower_substring_ = absl::AsciiStrToLower(*argument);
    return pattern;
  }
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(kMaxRegexBytes);
  pattern.regex_ = std::make_shared<RE2>(std::string(*regex), options);
  if (!pattern.regex_->ok()) {
    return InvalidArgument("the layer ", Quote(layer),
                           " is not a valid RE2 expression: ", Quote(pattern.regex_->error()));
  }
  return pattern;
}

bool LayerPattern::Matches(absl::string_view op) const {
  if (regex_ != nullptr) return RE2::FullMatch(re2::StringPiece(op.data(), op.size()), *regex_);
  const absl::string_view name = ShortName(op);
  return absl::StrContains(absl::AsciiStrToLower(name), lower_substring_);
}

absl::StatusOr<LayerSet> LayerSet::Create(
    const google::protobuf::RepeatedPtrField<std::string>& layers) {
  LayerSet set;
  for (const std::string& layer : layers) {
    if (LayerPattern::IsPattern(layer)) {
      HEADRACE_ASSIGN_OR_RETURN(LayerPattern pattern, LayerPattern::Parse(layer));
      set.patterns_.push_back(std::move(pattern));
    } else {
      set.names_.insert(layer);
    }
  }
  return set;
}

const std::string* LayerSet::Find(absl::string_view op) const {
  if (const auto name = names_.find(op); name != names_.end()) return &*name;
  for (const LayerPattern& pattern : patterns_) {
    if (pattern.Matches(op)) return &pattern.text();
  }
  return nullptr;
}

}  // namespace headrace
