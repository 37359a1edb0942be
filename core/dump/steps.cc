#include "core/dump/steps.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {
namespace {

absl::StatusOr<uint64_t> ParseStep(absl::string_view digits, absl::string_view item) {
  digits = absl::StripAsciiWhitespace(digits);
  if (digits.empty() || !std::ranges::all_of(digits, absl::ascii_isdigit)) {
    return InvalidArgument(Quote(item),
                           " is not a step or a range of steps; write steps as 0|5-10");
  }
  uint64_t step = 0;
  if (!absl::SimpleAtoi(digits, &step)) {
    return InvalidArgument("the step ", Quote(digits), " is too large: the limit is ", UINT64_MAX);
  }
  return step;
}

}  // namespace

absl::StatusOr<StepSet::Range> StepSet::ParseItem(absl::string_view item) {
  const size_t dash = item.find('-');
  HEADRACE_ASSIGN_OR_RETURN(const uint64_t first, ParseStep(item.substr(0, dash), item));
  if (dash == absl::string_view::npos) return Range{first, first};
  HEADRACE_ASSIGN_OR_RETURN(const uint64_t last, ParseStep(item.substr(dash + 1), item));
  if (last < first) {
    return InvalidArgument("the steps ", Quote(item), " run backwards; write ", last, "-", first);
  }
  return Range{first, last};
}

absl::StatusOr<StepSet> StepSet::Parse(absl::string_view text) {
  StepSet steps;
  text = absl::StripAsciiWhitespace(text);
  if (text.empty() || absl::EqualsIgnoreCase(text, "all")) return steps;

  std::vector<Range> items;
  for (absl::string_view item : absl::StrSplit(text, '|')) {
    item = absl::StripAsciiWhitespace(item);
    if (item.empty()) {
      return InvalidArgument("the steps ", Quote(text), " have an empty item; remove the extra |");
    }
    if (items.size() == kMaxStepItems) {
      return InvalidArgument("the steps have more than ", kMaxStepItems, " items; use ranges");
    }
    HEADRACE_ASSIGN_OR_RETURN(const Range range, ParseItem(item));
    items.push_back(range);
  }

  std::ranges::sort(items, {}, &Range::first);
  std::vector<Range>& merged = steps.ranges_;
  for (const Range& item : items) {
    if (merged.empty() || (item.first > 0 && item.first - 1 > merged.back().last)) {
      merged.push_back(item);
    } else {
      merged.back().last = std::max(merged.back().last, item.last);
    }
  }
  return steps;
}

std::optional<uint64_t> StepSet::FirstFrom(uint64_t step) const {
  if (all()) return step;
  const auto range = std::ranges::lower_bound(ranges_, step, {}, &Range::last);
  if (range == ranges_.end()) return std::nullopt;
  return std::max(step, range->first);
}

std::string StepSet::ToString() const {
  std::string text;
  for (const Range& range : ranges_) {
    absl::StrAppend(&text, text.empty() ? "" : "|", range.first);
    if (range.last > range.first) absl::StrAppend(&text, "-", range.last);
  }
  return text;
}

}  // namespace headrace
