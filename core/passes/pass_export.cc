#include "core/passes/pass_export.h"

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/passes/catalogue.h"
#include "core/passes/pass_table.h"
#include "core/passes/stored_settings.h"
#include "core/passes/switch_file.h"

namespace headrace {
namespace {

std::string JsonText(const nlohmann::json& json) {
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

bool IsNamed(const v1::PassDecision& pass) {
  return pass.source() == v1::PASS_SOURCE_JOB || pass.source() == v1::PASS_SOURCE_DEFAULT_JOB;
}

void Warn(v1::ExportPassesResponse& response, absl::string_view what,
          const std::vector<std::string>& names) {
  if (!names.empty()) response.add_warnings(absl::StrCat(what, ": ", ListNames(names)));
}

// What opt_module.fe alone would decide.
PassTable WithoutSwitches(v1::Snapshot snapshot) {
  snapshot.mutable_own()->mutable_settings()->mutable_passes()->clear_switches();
  snapshot.mutable_fallback()->mutable_settings()->mutable_passes()->clear_switches();
  return PassTable(snapshot);
}

// The section's entries that switch no known pass, through the same layers as those that do.
std::vector<v1::PassSwitch> KeptSwitches(const v1::Snapshot& snapshot, const PassTable& table,
                                         v1::PassSection section) {
  const bool inductor = section == v1::PASS_SECTION_INDUCTOR;
  std::vector<v1::PassSwitch> kept;
  std::set<std::string> seen;
  for (const v1::Revision* layer : {&snapshot.own(), &snapshot.fallback()}) {
    const v1::PassSettings& settings = layer->settings().passes();
    for (const v1::PassSwitch& entry : settings.switches()) {
      if (!IsAll(entry.name()) && AppliesTo(entry, section) && table.Target(entry) == nullptr &&
          IsInductorSwitch(entry) == inductor &&
          seen.insert(absl::AsciiStrToLower(entry.name())).second) {
        kept.push_back(MakeSwitch(entry.name(), entry.enabled(), section));
      }
    }
    if (!inductor && AllOf(settings, section) == false) break;
  }
  return kept;
}

v1::ExportPassesResponse ExportSwitchFile(const v1::Snapshot& snapshot, const PassTable& table) {
  const PassTable licence = WithoutSwitches(snapshot);
  SwitchFile file;
  std::vector<std::string> unlicensed;
  for (const v1::PassSection section : kFusionSections) {
    const std::optional<bool> all = AllOf(snapshot, section);
    if (all.has_value()) file.switches.push_back(MakeSwitch(kAllPasses, *all, section));
    const bool on_unless_named = all.value_or(true);
    for (const v1::PassDecision& pass : table.decisions()) {
      const v1::PassInfo& info = pass.info();
      // The file has no place for a pass with no section. An import takes it from either.
      const bool loose = info.section() == v1::PASS_SECTION_UNSPECIFIED;
      if ((loose ? v1::PASS_SECTION_GRAPH : info.section()) != section) continue;
      if (!IsNamed(pass) && pass.enabled() == on_unless_named &&
          !(pass.enabled() && info.off_by_default())) {
        continue;
      }
      const std::string& name = info.cann_name().empty() ? info.name() : info.cann_name();
      file.switches.push_back(MakeSwitch(name, pass.enabled(), section));
      const v1::PassDecision& allowed = *licence.Find(info.name());
      if (pass.enabled() && on_unless_named && !allowed.enabled() &&
          allowed.source() == v1::PASS_SOURCE_ALLOW_LIST) {
        unlicensed.push_back(name);
      }
    }
    const std::vector<v1::PassSwitch> kept = KeptSwitches(snapshot, table, section);
    file.switches.insert(file.switches.end(), kept.begin(), kept.end());
  }
  const auto& own = snapshot.own().settings().passes().priorities();
  const auto& priorities = own.empty() ? snapshot.fallback().settings().passes().priorities() : own;
  file.priorities.assign(priorities.begin(), priorities.end());

  v1::ExportPassesResponse response;
  response.set_text(WriteSwitchFile(file));
  Warn(response, "these are on, but CANN keeps them off if its licence is this opt_module.fe",
       unlicensed);
  return response;
}

v1::ExportPassesResponse ExportOptions(const v1::Snapshot& snapshot, const PassTable& table) {
  std::map<std::string, std::string> options = OptionsOf(snapshot);
  const bool given = options.contains(kAllowListOption);
  const PassTable licence = WithoutSwitches(snapshot);
  std::set<uint32_t> codes_on;
  bool needs_list = false;
  std::vector<std::string> overridden;
  std::vector<std::string> uncoded;
  for (const v1::PassDecision& pass : table.decisions()) {
    const v1::PassInfo& info = pass.info();
    const bool differs = pass.enabled() != licence.Find(info.name())->enabled();
    if (!info.has_code()) {
      if (differs && info.section() != v1::PASS_SECTION_INDUCTOR) uncoded.push_back(info.name());
      continue;
    }
    if (pass.enabled()) codes_on.insert(info.code());
    needs_list |= differs || !pass.enabled();
    if (given && differs) overridden.push_back(info.name());
  }
  if (!given && needs_list) options[kAllowListOption] = absl::StrJoin(codes_on, ":");

  v1::ExportPassesResponse response;
  response.set_text(JsonText(options));
  Warn(response, "opt_module.fe is as it was given, but switches decide otherwise on", overridden);
  Warn(response, "the map cannot switch passes that have no code", uncoded);
  if (!given && needs_list) {
    response.add_warnings(
        "opt_module.fe is derived from the switches; as an allow-list, it also turns off any "
        "coded pass that is not known here");
  }
  return response;
}

v1::ExportPassesResponse ExportInductor(const v1::Snapshot& snapshot, const PassTable& table) {
  std::map<std::string, bool> options;
  for (const v1::PassDecision& pass : table.decisions()) {
    if (IsNamed(pass) && IsInductorSwitch(MakeSwitch(pass.info().name(), pass.enabled()))) {
      options[pass.info().name().substr(kInductorPrefix.size())] = pass.enabled();
    }
  }
  std::vector<std::string> unknown;
  for (const v1::PassSwitch& entry : KeptSwitches(snapshot, table, v1::PASS_SECTION_INDUCTOR)) {
    unknown.push_back(entry.name().substr(kInductorPrefix.size()));
    options[unknown.back()] = entry.enabled();
  }
  v1::ExportPassesResponse response;
  response.set_text(JsonText(options));
  Warn(response, "these keys are kept from a file, and PyTorch may not know them", unknown);
  return response;
}

}  // namespace

absl::StatusOr<v1::ExportPassesResponse> ExportPasses(const v1::Snapshot& snapshot,
                                                      v1::PassFormat format) {
  const PassTable table(snapshot);
  switch (format) {
    case v1::PASS_FORMAT_UNSPECIFIED:
    case v1::PASS_FORMAT_SWITCH_FILE:
      return ExportSwitchFile(snapshot, table);
    case v1::PASS_FORMAT_OPTIONS:
      return ExportOptions(snapshot, table);
    case v1::PASS_FORMAT_INDUCTOR:
      return ExportInductor(snapshot, table);
    default:
      return InvalidArgument("there is no format ", format,
                             "; use SWITCH_FILE, OPTIONS or INDUCTOR");
  }
}

}  // namespace headrace
