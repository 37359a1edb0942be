#include "server/metrics/sheet.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace headrace::server {

void Sheet::Add(const std::string& name, const char* help, const Labels& labels, double value) {
  Family& family = families_[name];
  family.help = help;
  family.samples.try_emplace(labels, value);
}

void Sheet::AddState(const std::string& name, const char* help, const Labels& labels,
                     const google::protobuf::EnumDescriptor& states, int state) {
  const absl::string_view prefix = absl::StripSuffix(states.value(0)->name(), "UNSPECIFIED");
  for (int i = 1; i < states.value_count(); ++i) {
    const std::string word =
        absl::AsciiStrToLower(absl::StripPrefix(states.value(i)->name(), prefix));
    Add(name, help, With(labels, "state", word), states.value(i)->number() == state);
  }
}

std::vector<prometheus::MetricFamily> Sheet::Families() const {
  using prometheus::MetricType;
  std::vector<prometheus::MetricFamily> families;
  for (const auto& [name, family] : families_) {
    families.push_back(
        {name, family.help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    for (const auto& [labels, value] : family.samples)
      families.back().metric.push_back({.label = labels, .counter = {value}, .gauge = {value}});
  }
  return families;
}

}  // namespace headrace::server
