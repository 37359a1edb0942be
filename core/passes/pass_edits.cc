#include "core/passes/pass_edits.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/passes/catalogue.h"
#include "core/passes/pass_table.h"
#include "core/wire/text.h"

namespace headrace {
namespace {

using google::protobuf::RepeatedPtrField;
using google::protobuf::util::MessageDifferencer;

absl::Status CheckCount(int count, int limit, absl::string_view what) {
  if (count <= limit) return absl::OkStatus();
  return InvalidArgument("that makes ", count, " ", what, "; the limit is ", limit);
}

absl::Status CheckSection(absl::string_view name, v1::PassSection section) {
  if (v1::PassSection_IsValid(section)) return absl::OkStatus();
  return InvalidArgument(Quote(name), " has the unknown section ", section);
}

// The entries that are stored for one that is asked for.
absl::StatusOr<std::vector<v1::PassSwitch>> Resolve(const PassTable& table,
                                                    const v1::PassSwitch& entry) {
  HEADRACE_RETURN_IF_ERROR(CheckSection(entry.name(), entry.section()));
  std::vector<v1::PassSwitch> stored;
  if (IsAll(entry.name())) {
    for (const v1::PassSection section : kFusionSections) {
      if (!AppliesTo(entry, section)) continue;
      stored.push_back(MakeSwitch(kAllPasses, entry.enabled(), section));
    }
    if (stored.empty()) return InvalidArgument("ALL covers Graph and UB only; name each switch");
    return stored;
  }
  if (table.Find(entry.name()) == nullptr) return table.UnknownPass(entry.name());
  const v1::PassDecision* pass = table.Target(entry);
  if (pass == nullptr) {
    return InvalidArgument(Quote(entry.name()), " is not in that section; leave the section out");
  }
  stored.push_back(MakeSwitch(pass->info().name(), entry.enabled()));
  return stored;
}

// The same for all names of one pass.
std::string Identity(const PassTable& table, const std::string& name) {
  const v1::PassDecision* pass = table.Find(name);
  return absl::AsciiStrToLower(pass != nullptr ? pass->info().name() : name);
}

// The pass as it is stored.
absl::StatusOr<v1::PassInfo> CheckPass(v1::PassInfo info) {
  info.DiscardUnknownFields();
  const std::string name = info.name();
  HEADRACE_RETURN_IF_ERROR(CheckName("pass", name));
  if (!info.cann_name().empty()) HEADRACE_RETURN_IF_ERROR(CheckName("pass", info.cann_name()));
  if (IsAll(name) || IsAll(info.cann_name())) {
    return InvalidArgument("ALL stands for a whole section; give the pass another name");
  }
  HEADRACE_RETURN_IF_ERROR(CheckSection(name, info.section()));
  if (WireText(info.description(), kMaxPassDescriptionBytes) != info.description() ||
      std::ranges::any_of(info.description(), absl::ascii_iscntrl)) {
    return InvalidArgument("the description of ", Quote(name), " must be one line of at most ",
                           kMaxPassDescriptionBytes, " bytes");
  }
  if (!absl::StartsWithIgnoreCase(name, kInductorPrefix)) {
    if (info.section() != v1::PASS_SECTION_INDUCTOR &&
        !absl::StartsWithIgnoreCase(info.cann_name(), kInductorPrefix)) {
      return info;
    }
    return InvalidArgument(Quote(name), " is no Inductor switch unless it is named inductor.KEY");
  }
  const std::string key = name.substr(kInductorPrefix.size());
  if (key.empty()) return InvalidArgument(Quote(name), " lacks the config key after the dot");
  if (info.has_code() || !info.cann_name().empty() ||
      std::ranges::count(kFusionSections, info.section()) > 0) {
    return InvalidArgument(Quote(name),
                           " is an Inductor switch, so it takes no code, CANN name or section");
  }
  info.set_name(absl::StrCat(kInductorPrefix, key));
  info.set_section(v1::PASS_SECTION_INDUCTOR);
  return info;
}

absl::Status Clash(const v1::PassInfo& info, const v1::PassInfo& other) {
  return absl::AlreadyExistsError(absl::StrCat("cannot register ", Quote(info.name()),
                                               ": it shares a name or a code with the pass ",
                                               Quote(other.name()), "; choose another"));
}

}  // namespace

absl::Status SetSwitches(const v1::Snapshot& before,
                         const RepeatedPtrField<v1::PassSwitch>& switches, v1::PassSettings& own) {
  if (switches.empty()) return InvalidArgument("name at least one pass to switch");
  HEADRACE_RETURN_IF_ERROR(CheckCount(switches.size(), kMaxPassSwitches, "switches"));
  const PassTable table(before);
  std::map<std::pair<std::string, v1::PassSection>, bool> wanted;
  for (const v1::PassSwitch& asked : switches) {
    HEADRACE_ASSIGN_OR_RETURN(const auto entries, Resolve(table, asked));
    for (const v1::PassSwitch& entry : entries) {
      const auto first = wanted.try_emplace({entry.name(), entry.section()}, entry.enabled()).first;
      if (first->second != entry.enabled()) {
        return InvalidArgument(Quote(entry.name()), " is set both on and off; keep one");
      }
    }
  }
  for (const v1::PassSwitch& old : own.switches()) {
    if (!IsAll(old.name()) && table.Target(old) == nullptr) {
      wanted.try_emplace({old.name(), old.section()}, old.enabled());
    }
  }
  // Old entries are resolved too, as a kept name may be a known pass's by now. Those that are off
  // go first, since they are the ones that count if there are two.
  for (const bool enabled : {false, true}) {
    for (const v1::PassSwitch& old : own.switches()) {
      if (old.enabled() != enabled || (!IsAll(old.name()) && !table.Target(old))) continue;
      HEADRACE_ASSIGN_OR_RETURN(const auto entries, Resolve(table, old));
      for (const auto& entry : entries)
        wanted.try_emplace({entry.name(), entry.section()}, enabled);
    }
  }
  std::vector<v1::PassSwitch> stored;
  stored.reserve(wanted.size());
  for (const auto& [key, on] : wanted) stored.push_back(MakeSwitch(key.first, on, key.second));
  return StoreSwitches(std::move(stored), own);
}

absl::Status ResetSwitches(const v1::Snapshot& before, const RepeatedPtrField<std::string>& names,
                           v1::PassSettings& own) {
  if (names.empty()) {
    own.clear_switches();
    own.clear_options();
    own.clear_priorities();
    return absl::OkStatus();
  }
  HEADRACE_RETURN_IF_ERROR(CheckCount(names.size(), kMaxPassSwitches, "names"));
  const PassTable table(before);
  std::set<std::string> present;
  for (const v1::PassSwitch& entry : own.switches()) present.insert(Identity(table, entry.name()));
  std::set<std::string> going;
  for (const std::string& name : names) {
    std::string identity = Identity(table, name);
    if (!IsAll(name) && table.Find(name) == nullptr && !present.contains(identity)) {
      return table.UnknownPass(name);
    }
    going.insert(std::move(identity));
  }
  std::vector<v1::PassSwitch> staying;
  for (const v1::PassSwitch& entry : own.switches()) {
    if (!going.contains(Identity(table, entry.name()))) staying.push_back(entry);
  }
  return StoreSwitches(std::move(staying), own);
}

absl::Status RegisterPasses(const v1::Snapshot& before,
                            const RepeatedPtrField<v1::PassInfo>& passes, v1::PassSettings& own) {
  if (passes.empty()) return InvalidArgument("give at least one pass to register");
  HEADRACE_RETURN_IF_ERROR(CheckCount(passes.size(), kMaxRegisteredPasses, "registered passes"));
  v1::Snapshot inherited;
  *inherited.mutable_fallback() = before.fallback();
  const PassTable others(inherited);
  const v1::PassDecision* first_registered = others.decisions().data() + BuiltInPasses().size();

  std::vector<v1::PassInfo> registered(own.registered().begin(), own.registered().end());
  std::map<std::string, v1::PassInfo> given;
  for (const v1::PassInfo& asked : passes) {
    HEADRACE_ASSIGN_OR_RETURN(const v1::PassInfo info, CheckPass(asked));
    const auto alike = [&info](const v1::PassInfo& other) {
      return MessageDifferencer::Equals(info, other);
    };
    const v1::PassInfo& earlier =
        given.emplace(absl::AsciiStrToLower(info.name()), info).first->second;
    if (!alike(earlier)) return InvalidArgument(Quote(info.name()), " comes twice; keep one");
    const auto old = std::ranges::find_if(registered, [&info](const v1::PassInfo& other) {
      return absl::EqualsIgnoreCase(info.name(), other.name());
    });
    if (old != registered.end() && alike(*old)) continue;
    bool built_in = false;
    for (const std::string& name : NamesOf(info)) {
      const v1::PassDecision* other = others.Find(name);
      if (other == nullptr) continue;
      if (!alike(other->info())) return Clash(info, other->info());
      built_in = other < first_registered;
    }
    if (!built_in) (old != registered.end() ? *old : registered.emplace_back()) = info;
  }
  HEADRACE_RETURN_IF_ERROR(
      CheckCount(static_cast<int>(registered.size()), kMaxRegisteredPasses, "registered passes"));
  PassIndex index;
  for (size_t i = 0; i < registered.size(); ++i) {
    if (const auto other = index.FindClash(registered[i])) {
      return Clash(registered[i], registered[*other]);
    }
    index.Add(registered[i], i);
  }
  own.mutable_registered()->Assign(registered.begin(), registered.end());
  return absl::OkStatus();
}

}  // namespace headrace
