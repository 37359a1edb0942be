#include "core/passes/pass_index.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/names.h"

namespace headrace {

std::vector<std::string> NamesOf(const v1::PassInfo& info) {
  std::vector<std::string> names = {info.name()};
  if (!info.cann_name().empty()) names.push_back(info.cann_name());
  if (info.has_code()) names.push_back(absl::StrCat(info.code()));
  return names;
}

bool PassIndex::Add(const v1::PassInfo& info, size_t position) {
  if (std::max(info.name().size(), info.cann_name().size()) > kMaxNameBytes) return false;
  if (FindClash(info)) return false;
  for (const std::string& name : NamesOf(info)) {
    positions_.emplace(name, position);
    positions_.emplace(absl::AsciiStrToLower(name), position);
  }
  return true;
}

std::optional<size_t> PassIndex::Find(absl::string_view name) const {
  if (name.size() > kMaxNameBytes) return std::nullopt;
  if (const auto exact = positions_.find(name); exact != positions_.end()) return exact->second;
  std::array<char, kMaxNameBytes> lower;
  std::ranges::transform(name, lower.begin(), absl::ascii_tolower);
  const auto folded = positions_.find(absl::string_view(lower.data(), name.size()));
  return folded == positions_.end() ? std::nullopt : std::optional(folded->second);
}

std::optional<size_t> PassIndex::FindClash(const v1::PassInfo& info) const {
  for (const std::string& name : NamesOf(info)) {
    if (const std::optional<size_t> position = Find(name)) return position;
  }
  return std::nullopt;
}

}  // namespace headrace
