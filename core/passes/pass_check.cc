#include "core/passes/pass_check.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/passes/pass_edits.h"
#include "core/passes/pass_table.h"
#include "core/passes/stored_settings.h"

namespace headrace {
namespace {

absl::Status TakeSwitches(const v1::PassSettings& given, v1::PassSettings& own) {
  v1::Snapshot alone;
  *alone.mutable_own()->mutable_settings()->mutable_passes() = own;
  const PassTable table(alone);
  std::map<std::pair<std::string, v1::PassSection>, bool> seen;
  std::vector<v1::PassSwitch> stored;
  for (const v1::PassSwitch& entry : given.switches()) {
    HEADRACE_RETURN_IF_ERROR(CheckKeptName(entry.name()));
    if (!v1::PassSection_IsValid(entry.section()))
      return InvalidArgument(Quote(entry.name()), " has the unknown section ", entry.section());
    std::vector<v1::PassSwitch> meant;
    if (IsAll(entry.name())) {
      for (const v1::PassSection section : kFusionSections) {
        if (AppliesTo(entry, section))
          meant.push_back(MakeSwitch(kAllPasses, entry.enabled(), section));
      }
      if (meant.empty()) return InvalidArgument("ALL covers Graph and UB only; name each switch");
    } else {
      const v1::PassDecision* pass = table.Target(entry);
      meant.push_back(pass ? MakeSwitch(pass->info().name(), entry.enabled()) : entry);
    }
    for (v1::PassSwitch& each : meant) {
      const auto [first, added] =
          seen.try_emplace({absl::AsciiStrToLower(each.name()), each.section()}, each.enabled());
      if (first->second != each.enabled())
        return InvalidArgument(Quote(each.name()), " is set both on and off; keep one");
      if (added) stored.push_back(std::move(each));
    }
  }
  return StoreSwitches(std::move(stored), own);
}

absl::Status TakeOptions(const v1::PassSettings& given, v1::PassSettings& own) {
  if (std::cmp_greater(given.options_size(), kMaxPassOptions))
    return InvalidArgument("there are more than ", kMaxPassOptions, " options");
  std::map<std::string, std::string> options;
  for (const v1::PassOption& option : given.options()) {
    HEADRACE_RETURN_IF_ERROR(CheckName("key", option.key()));
    const std::string key = absl::AsciiStrToLower(option.key());
    if (!key.starts_with(kOptionPrefix))
      return InvalidArgument("the option ", Quote(key), " must start with ", kOptionPrefix);
    if (option.value().size() > kMaxPassOptionBytes)
      return InvalidArgument("the option ", Quote(key), " is longer than 64 KiB");
    if (!options.emplace(key, option.value()).second)
      return InvalidArgument("the option ", Quote(key), " comes twice; keep one");
  }
  for (const auto& [key, value] : options) {
    v1::PassOption& option = *own.add_options();
    option.set_key(key);
    option.set_value(value);
  }
  return absl::OkStatus();
}

absl::Status CheckPriority(const v1::PassPriority& entry) {
  HEADRACE_RETURN_IF_ERROR(CheckKeptName(entry.name()));
  constexpr uint32_t kEnd = kPriorityGroups.size() * kPrioritiesPerGroup;
  if (std::ranges::count(kFusionSections, entry.section()) > 0 && entry.priority() < kEnd)
    return absl::OkStatus();
  return InvalidArgument("the priority of ", Quote(entry.name()), " must be under ", kEnd,
                         ", in Graph or UB");
}

}  // namespace

absl::StatusOr<v1::PassSettings> NormalizePasses(const v1::PassSettings& given) {
  if (std::max(given.switches_size(), given.priorities_size()) > kMaxPassSwitches)
    return InvalidArgument("there are more than ", kMaxPassSwitches, " switches or priorities");
  v1::PassSettings own;
  // Not checked against "default", which may have taken a name after the job did.
  if (!given.registered().empty())
    HEADRACE_RETURN_IF_ERROR(RegisterPasses({}, given.registered(), own));
  HEADRACE_RETURN_IF_ERROR(TakeSwitches(given, own));
  HEADRACE_RETURN_IF_ERROR(TakeOptions(given, own));
  for (const v1::PassPriority& entry : given.priorities())
    HEADRACE_RETURN_IF_ERROR(CheckPriority(entry));
  *own.mutable_priorities() = given.priorities();
  own.DiscardUnknownFields();
  return own;
}

}  // namespace headrace
