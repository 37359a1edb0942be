#ifndef HEADRACE_CORE_DUMP_RULE_WORDS_H_
#define HEADRACE_CORE_DUMP_RULE_WORDS_H_

#include <cstdint>
#include <string>
#include <vector>

// How flags and files spell the values of a rule.

namespace headrace {

// An overflow limit that is never reached, which MindSpore writes as 0.
inline constexpr uint32_t kNoOverflowLimit = UINT32_MAX;

// Each list is in the order of its enum, whose value 1 is the first word.
inline std::vector<std::string> ModeWords() { return {"input", "output", "all"}; }
inline std::vector<std::string> DataWords() { return {"stats", "tensor", "full"}; }
inline std::vector<std::string> MindSporeDataWords() { return {"statistic", "tensor", "full"}; }
inline std::vector<std::string> OverflowModeWords() {
  return {"aicore_overflow", "atomic_overflow", "all"};
}
inline std::vector<std::string> StatisticWords() {
  return {"max",
          "min",
          "mean",
          "l2_norm",
          "count",
          "nan_count",
          "negative_inf_count",
          "positive_inf_count",
          "zero_count",
          "negative_count",
          "positive_count"};
}
inline std::vector<std::string> MindSporeStatisticWords() {
  return {"max",
          "min",
          "avg",
          "l2norm",
          "count",
          "nan count",
          "negative inf count",
          "positive inf count",
          "zero count",
          "negative zero count",
          "positive zero count"};
}
// Empty where acl.json has no word.
inline std::vector<std::string> AclStatisticWords() {
  return {"Max", "Min", "Avg", "L2norm", "", "Nan", "Negative Inf", "Positive Inf", "", "", ""};
}

// Empty for a value that has no word.
inline std::string WordOf(int value, const std::vector<std::string>& words) {
  return value >= 1 && value <= std::ssize(words) ? words[value - 1] : "";
}

template <typename Enum>
Enum ValueAt(size_t position) {
  return static_cast<Enum>(position + 1);
}

}  // namespace headrace

#endif  // HEADRACE_CORE_DUMP_RULE_WORDS_H_
