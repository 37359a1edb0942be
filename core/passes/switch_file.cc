#include "core/passes/switch_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/passes/stored_settings.h"

namespace headrace {
namespace {

// CANN refuses any other key, and to skip one would lose the switches under it.
absl::Status AllowOnly(const Setting& object, const std::vector<std::string>& keys) {
  HEADRACE_RETURN_IF_ERROR(object.CheckKeys(keys, nullptr));
  HEADRACE_ASSIGN_OR_RETURN(const auto members, object.Members());
  for (const Setting& member : members) {
    if (std::ranges::none_of(keys, [&](const auto& key) { return object.Find(key) == &member; })) {
      return InvalidArgument(object.place().empty() ? "the top level" : object.place(),
                             " has the key ", Quote(member.key()), "; it takes only ",
                             absl::StrJoin(keys, ", "));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadSwitches(const Setting& names, v1::PassSection section, SwitchFile& file) {
  HEADRACE_ASSIGN_OR_RETURN(const auto members, names.Members());
  for (const Setting& member : members) {
    HEADRACE_RETURN_IF_ERROR(CheckKeptName(member.key()));
    HEADRACE_ASSIGN_OR_RETURN(const size_t word, member.Choice({"on", "off"}));
    file.switches.push_back(MakeSwitch(member.key(), word == 0, section));
  }
  return absl::OkStatus();
}

absl::Status ReadPriorities(const Setting& groups, v1::PassSection section, SwitchFile& file) {
  HEADRACE_RETURN_IF_ERROR(AllowOnly(groups, {kPriorityGroups.begin(), kPriorityGroups.end()}));
  std::set<std::string> seen;
  for (uint32_t i = 0; i < kPriorityGroups.size(); ++i) {
    const Setting* group = groups.Find(kPriorityGroups[i]);
    if (group == nullptr) continue;
    HEADRACE_ASSIGN_OR_RETURN(const auto members, group->Members());
    for (const Setting& member : members) {
      HEADRACE_RETURN_IF_ERROR(CheckKeptName(member.key()));
      const absl::StatusOr<uint64_t> priority = member.Unsigned();
      if (!priority.ok() || *priority / kPrioritiesPerGroup != i) {
        return member.Refuse(absl::StrCat(kPriorityGroups[i], " takes ", i * kPrioritiesPerGroup,
                                          " to ", (i + 1) * kPrioritiesPerGroup - 1));
      }
      if (!seen.insert(absl::AsciiStrToLower(member.key())).second) {
        return InvalidArgument(Quote(member.key()), " comes twice in ", groups.place(),
                               "; keep one");
      }
      v1::PassPriority& entry = file.priorities.emplace_back();
      entry.set_name(member.key());
      entry.set_section(section);
      entry.set_priority(static_cast<uint32_t>(*priority));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::PassSwitch> ReadLegacyLine(absl::string_view line, std::set<std::string>& seen) {
  const size_t colon = line.find(':');
  if (colon == absl::string_view::npos) {
    return InvalidArgument(Quote(line), " has no colon; write Name:on or Name:off");
  }
  const absl::string_view name = absl::StripAsciiWhitespace(line.substr(0, colon));
  const absl::string_view value = absl::StripAsciiWhitespace(line.substr(colon + 1));
  HEADRACE_RETURN_IF_ERROR(CheckKeptName(name));
  const bool enabled = absl::EqualsIgnoreCase(value, "on");
  if (!enabled && !absl::EqualsIgnoreCase(value, "off")) {
    return InvalidArgument(Quote(name), " is ", Quote(value), ": it must be on or off");
  }
  if (!seen.insert(absl::AsciiStrToLower(name)).second) {
    return InvalidArgument(Quote(name), " comes twice; keep one");
  }
  return MakeSwitch(name, enabled);
}

}  // namespace

absl::StatusOr<SwitchFile> ReadJsonSwitchFile(const Setting& root) {
  HEADRACE_RETURN_IF_ERROR(AllowOnly(root, {"Switch", "Priority"}));
  SwitchFile file;
  for (const auto& [key, read] :
       {std::pair("Switch", &ReadSwitches), std::pair("Priority", &ReadPriorities)}) {
    const Setting* part = root.Find(key);
    if (part == nullptr) continue;
    HEADRACE_RETURN_IF_ERROR(AllowOnly(*part, {FusionSectionName(v1::PASS_SECTION_GRAPH),
                                               FusionSectionName(v1::PASS_SECTION_UB)}));
    for (const v1::PassSection section : kFusionSections) {
      const Setting* entries = part->Find(FusionSectionName(section));
      if (entries != nullptr) HEADRACE_RETURN_IF_ERROR(read(*entries, section, file));
    }
  }
  return file;
}

absl::StatusOr<SwitchFile> ReadLegacySwitchFile(const std::vector<absl::string_view>& lines) {
  SwitchFile file;
  std::set<std::string> seen;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    const absl::StatusOr<v1::PassSwitch> entry = ReadLegacyLine(lines[i], seen);
    if (!entry.ok()) return Annotate(entry.status(), absl::StrCat("line ", i + 1));
    file.switches.push_back(*entry);
  }
  return file;
}

std::string WriteSwitchFile(const SwitchFile& file) {
  nlohmann::json switches;
  for (const v1::PassSection section : kFusionSections) {
    switches[FusionSectionName(section)] = nlohmann::json::object();
  }
  for (const v1::PassSwitch& entry : file.switches) {
    switches[FusionSectionName(entry.section())][entry.name()] = entry.enabled() ? "on" : "off";
  }
  nlohmann::json root = {{"Switch", switches}};
  for (const v1::PassPriority& entry : file.priorities) {
    const size_t group =
        std::min<size_t>(entry.priority() / kPrioritiesPerGroup, kPriorityGroups.size() - 1);
    root["Priority"][FusionSectionName(entry.section())][kPriorityGroups[group]][entry.name()] =
        absl::StrCat(entry.priority());
  }
  return root.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace headrace
