#include "core/passes/stored_settings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/passes/catalogue.h"

namespace headrace {
namespace {

constexpr size_t kMaxListedNames = 50;

}  // namespace

bool IsAll(absl::string_view name) { return absl::EqualsIgnoreCase(name, kAllPasses); }

absl::Status CheckKeptName(absl::string_view name) {
  if (!name.empty() && name.size() <= kMaxNameBytes &&
      std::ranges::none_of(name, absl::ascii_iscntrl)) {
    return absl::OkStatus();
  }
  return InvalidArgument(Quote(name), " is not a pass's name: use 1 to ", kMaxNameBytes,
                         " bytes, with no control characters");
}

std::string FusionSectionName(v1::PassSection section) {
  return section == v1::PASS_SECTION_UB ? "UBFusion" : "GraphFusion";
}

v1::PassSwitch MakeSwitch(absl::string_view name, bool enabled, v1::PassSection section) {
  v1::PassSwitch entry;
  entry.set_name(std::string(name));
  entry.set_enabled(enabled);
  entry.set_section(section);
  return entry;
}

bool IsInductorSwitch(const v1::PassSwitch& entry) {
  return AppliesTo(entry, v1::PASS_SECTION_INDUCTOR) &&
         absl::StartsWithIgnoreCase(entry.name(), kInductorPrefix);
}

bool AppliesTo(const v1::PassSwitch& entry, v1::PassSection section) {
  return entry.section() == section || entry.section() == v1::PASS_SECTION_UNSPECIFIED;
}

std::optional<bool> AllOf(const v1::PassSettings& settings, v1::PassSection section) {
  for (const v1::PassSwitch& entry : settings.switches()) {
    if (IsAll(entry.name()) && AppliesTo(entry, section)) return entry.enabled();
  }
  return std::nullopt;
}

std::optional<bool> AllOf(const v1::Snapshot& snapshot, v1::PassSection section) {
  const std::optional<bool> own = AllOf(snapshot.own().settings().passes(), section);
  return own.has_value() ? own : AllOf(snapshot.fallback().settings().passes(), section);
}

absl::Status StoreSwitches(std::vector<v1::PassSwitch> switches, v1::PassSettings& settings) {
  if (switches.size() > kMaxPassSwitches) {
    return InvalidArgument("the job would have ", switches.size(), " switches; the limit is ",
                           kMaxPassSwitches);
  }
  std::ranges::sort(switches, {}, [](const v1::PassSwitch& entry) {
    return std::pair(absl::string_view(entry.name()), entry.section());
  });
  settings.mutable_switches()->Assign(switches.begin(), switches.end());
  return absl::OkStatus();
}

std::map<std::string, std::string> OptionsOf(const v1::Snapshot& snapshot) {
  std::map<std::string, std::string> options;
  for (const v1::Revision* layer : {&snapshot.own(), &snapshot.fallback()}) {
    for (const v1::PassOption& option : layer->settings().passes().options()) {
      options.emplace(option.key(), option.value());
    }
  }
  return options;
}

std::string ListNames(const std::vector<std::string>& names) {
  std::string text;
  const size_t shown = std::min(names.size(), kMaxListedNames);
  for (size_t i = 0; i < shown; ++i) absl::StrAppend(&text, i > 0 ? ", " : "", Quote(names[i]));
  if (shown < names.size()) absl::StrAppend(&text, " and ", names.size() - shown, " more");
  return text;
}

}  // namespace headrace
