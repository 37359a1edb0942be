#include "core/config/setting.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/base/text_file.h"

namespace headrace {
namespace {

constexpr size_t kMaxUnknownKeyWarnings = 20;
constexpr double kMaxExactInteger = 1ULL << 53;

// Whether that many insertions, deletions, changes or swaps turn `a` into `b`.
bool WithinEdits(absl::string_view a, absl::string_view b, size_t edits) {
  while (!a.empty() && !b.empty() && absl::ascii_tolower(a[0]) == absl::ascii_tolower(b[0])) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  if (a.empty() || b.empty()) return a.size() + b.size() <= edits;
  if (edits-- == 0) return false;
  const bool swapped = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return WithinEdits(a.substr(1), b, edits) || WithinEdits(a, b.substr(1), edits) ||
         WithinEdits(a.substr(1), b.substr(1), edits) ||
         (swapped && WithinEdits(a.substr(2), b.substr(2), edits));
}

}  // namespace

absl::StatusOr<std::string> ReadSettingsFile(const std::filesystem::path& path) {
  HEADRACE_ASSIGN_OR_RETURN(
      const std::string text,
      ReadAtMost(path, kMaxSettingsBytes, "that is the limit for a settings file"));
  if (absl::StrContains(text, '\0')) {
    return InvalidArgument(path.string(), " is UTF-16 or binary; save it as UTF-8");
  }
  return std::string(WithoutBom(text));
}

absl::Status Setting::Refuse(absl::string_view remedy) const {
  std::string value(Clip(text_, 40));
  if (type_ == Type::kString) value = Quote(text_);
  if (type_ == Type::kList) value = "a list";
  if (type_ == Type::kObject) value = "an object";
  return InvalidArgument(place_.empty() ? "the top level" : place_, " is ", value, ": ", remedy);
}

absl::StatusOr<std::span<const Setting>> Setting::Members() const {
  if (type_ != Type::kObject) return Refuse("it must be an object, {...}");
  return std::span(children_);
}

const Setting* Setting::Find(absl::string_view key) const {
  const auto named = [key](const Setting& each) { return absl::EqualsIgnoreCase(each.key_, key); };
  const auto member = std::ranges::find_if(children_, named);
  return type_ != Type::kObject || member == children_.end() ? nullptr : &*member;
}

absl::StatusOr<const Setting*> Setting::Require(absl::string_view key) const {
  if (const Setting* member = Find(key)) return member;
  return InvalidArgument(place_.empty() ? "the file" : place_, " lacks the key ", Quote(key));
}

absl::Status Setting::CheckKeys(const std::vector<std::string>& known,
                                std::vector<std::string>* warnings) const {
  HEADRACE_ASSIGN_OR_RETURN(const std::span<const Setting> members, Members());
  const std::string where = place_.empty() ? "" : " in " + place_;
  for (const Setting& member : members) {
    const auto closest = [&](size_t edits) {
      return std::ranges::find_if(
          known, [&](const std::string& key) { return WithinEdits(member.key_, key, edits); });
    };
    if (closest(0) != known.end()) continue;
    auto meant = closest(1);
    if (meant == known.end() && member.key_.size() >= 8) meant = closest(2);
    if (meant != known.end()) {
      return InvalidArgument("there is no key ", Quote(member.key_), where, "; did you mean ",
                             Quote(*meant), "?");
    }
    if (warnings != nullptr && warnings->size() < kMaxUnknownKeyWarnings) {
      warnings->push_back(
          absl::StrCat("the unknown key ", Quote(member.key_), where, " is ignored"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::span<const Setting>> Setting::List() const {
  if (type_ == Type::kList) return std::span(children_);
  if (type_ == Type::kNull || type_ == Type::kBool) return Refuse("it must be a list, [...]");
  return std::span(this, 1);
}

absl::StatusOr<std::string> Setting::Text() const {
  if (type_ != Type::kString && type_ != Type::kNumber) return Refuse("it must be text in quotes");
  return text_;
}

absl::StatusOr<uint64_t> Setting::Unsigned(uint64_t max) const {
  uint64_t value = 0;
  bool whole = absl::SimpleAtoi(text_, &value);
  if (double real = 0; !whole && absl::SimpleAtod(text_, &real) && real >= 0 &&
                       real < kMaxExactInteger && real == std::floor(real)) {
    value = static_cast<uint64_t>(real);
    whole = true;
  }
  if (whole && value <= max) return value;
  return Refuse(absl::StrCat("it must be a whole number from 0 to ", max));
}

absl::StatusOr<bool> Setting::Flag() const {
  if (const auto word = Choice({"off", "on"}); word.ok()) return *word == 1;
  if (bool value = false; absl::SimpleAtob(text_, &value)) return value;
  return Refuse("it must be on or off, or true or false");
}

absl::StatusOr<size_t> Setting::Choice(const std::vector<std::string>& words) const {
  for (size_t i = 0; i < words.size(); ++i) {
    if (absl::EqualsIgnoreCase(words[i], text_)) return i;
  }
  return Refuse(absl::StrCat("it must be one of ", absl::StrJoin(words, ", ")));
}

}  // namespace headrace
