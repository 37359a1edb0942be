#include "core/passes/pass_import.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/base/text_file.h"
#include "core/config/setting.h"
#include "core/passes/catalogue.h"
#include "core/passes/pass_table.h"
#include "core/passes/stored_settings.h"
#include "core/passes/switch_file.h"
#include "core/wire/text.h"

namespace headrace {
namespace {

constexpr size_t kMaxFileNameBytes = 300;

bool IsOptionKey(absl::string_view key) { return absl::StartsWithIgnoreCase(key, kOptionPrefix); }

// Gathers a file's entries as they are stored, with one for each pass.
class SwitchSet {
 public:
  explicit SwitchSet(const PassTable& table) : table_(table) {}

  absl::Status Add(const v1::PassSwitch& entry) {
    if (IsAll(entry.name())) {
      for (const v1::PassSection section : kFusionSections) {
        if (!AppliesTo(entry, section)) continue;
        switches_.push_back(MakeSwitch(kAllPasses, entry.enabled(), section));
      }
    } else if (const v1::PassDecision* pass = table_.Target(entry); pass == nullptr) {
      switches_.push_back(entry);
    } else if (const auto [first, added] = named_.emplace(pass, entry); added) {
      switches_.push_back(MakeSwitch(pass->info().name(), entry.enabled()));
    } else if (first->second.enabled() != entry.enabled()) {
      return InvalidArgument(Quote(first->second.name()), " and ", Quote(entry.name()),
                             " are the same pass, set both on and off; keep one");
    }
    return absl::OkStatus();
  }

  // Of the old entries, those stay that `stays` picks and the file has not named.
  template <typename Predicate>
  absl::Status Store(v1::PassSettings& own, Predicate stays) && {
    for (const v1::PassSwitch& old : own.switches()) {
      if (stays(old) && !named_.contains(table_.Target(old))) switches_.push_back(old);
    }
    return StoreSwitches(std::move(switches_), own);
  }

 private:
  const PassTable& table_;
  std::vector<v1::PassSwitch> switches_;
  std::map<const v1::PassDecision*, v1::PassSwitch> named_;
};

absl::StatusOr<v1::PassFormat> TakeSwitchFile(const PassTable& table, const SwitchFile& file,
                                              v1::PassSettings& own) {
  if (std::max(file.switches.size(), file.priorities.size()) > kMaxPassSwitches) {
    return InvalidArgument("there are more than ", kMaxPassSwitches, " switches or priorities");
  }
  SwitchSet switches(table);
  for (const v1::PassSwitch& entry : file.switches) {
    if (IsInductorSwitch(entry)) {
      return InvalidArgument(Quote(entry.name()), " does not belong in a fusion switch file; ",
                             "import Inductor switches as JSON, such as {\"KEY\": false}");
    }
    HEADRACE_RETURN_IF_ERROR(switches.Add(entry));
  }
  HEADRACE_RETURN_IF_ERROR(std::move(switches).Store(own, [&table](const v1::PassSwitch& old) {
    const v1::PassDecision* pass = table.Target(old);
    return IsInductorSwitch(old) ||
           (pass != nullptr && pass->info().section() == v1::PASS_SECTION_UNSPECIFIED);
  }));
  own.mutable_priorities()->Assign(file.priorities.begin(), file.priorities.end());
  return v1::PASS_FORMAT_SWITCH_FILE;
}

std::string InductorName(const std::string& key) {
  return absl::StartsWithIgnoreCase(key, kInductorPrefix) ? key
                                                          : absl::StrCat(kInductorPrefix, key);
}

absl::StatusOr<v1::PassFormat> TakeInductor(const PassTable& table,
                                            std::span<const Setting> members,
                                            v1::PassSettings& own) {
  SwitchSet switches(table);
  for (const Setting& member : members) {
    const std::string name = InductorName(member.key());
    HEADRACE_RETURN_IF_ERROR(CheckName("pass", name));
    if (table.Find(name) == nullptr && (IsAll(member.key()) || table.Find(member.key()))) {
      return InvalidArgument(Quote(member.key()), " is no Inductor switch; in a fusion switch ",
                             "file it goes under Switch, and then GraphFusion or UBFusion");
    }
    HEADRACE_ASSIGN_OR_RETURN(const bool enabled, member.Flag());
    HEADRACE_RETURN_IF_ERROR(switches.Add(MakeSwitch(name, enabled, v1::PASS_SECTION_INDUCTOR)));
  }
  HEADRACE_RETURN_IF_ERROR(std::move(switches).Store(
      own, [](const v1::PassSwitch& old) { return !IsInductorSwitch(old); }));
  return v1::PASS_FORMAT_INDUCTOR;
}

absl::StatusOr<v1::PassFormat> TakeOptions(const Setting& root, v1::PassSettings& own) {
  HEADRACE_ASSIGN_OR_RETURN(const auto members, root.Members());
  if (members.size() > kMaxPassOptions) {
    return InvalidArgument("there are more than ", kMaxPassOptions, " options");
  }
  std::map<std::string, std::string> options;
  for (const Setting& member : members) {
    if (!IsOptionKey(member.key())) {
      return InvalidArgument(Quote(member.key()), " is in an option map, whose keys must all ",
                             "start with ", kOptionPrefix);
    }
    HEADRACE_RETURN_IF_ERROR(CheckName("key", member.key()));
    HEADRACE_ASSIGN_OR_RETURN(std::string value, member.Text());
    if (value.size() > kMaxPassOptionBytes) return member.Refuse("the limit is 64 KiB");
    options[absl::AsciiStrToLower(member.key())] = std::move(value);
  }
  own.clear_options();
  for (const auto& [key, value] : options) {
    v1::PassOption& option = *own.add_options();
    option.set_key(key);
    option.set_value(value);
  }
  return v1::PASS_FORMAT_OPTIONS;
}

absl::StatusOr<Setting> ReadOptionLines(const std::vector<absl::string_view>& lines) {
  Setting::Pairs pairs;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    const size_t equals = lines[i].find('=');
    if (equals == absl::string_view::npos) {
      return InvalidArgument("line ", i + 1, ": ", Quote(lines[i]), " is not KEY=VALUE");
    }
    absl::string_view value = absl::StripAsciiWhitespace(lines[i].substr(equals + 1));
    if (value.size() >= 2 && value.front() == value.back() && absl::StrContains("\"'", value[0])) {
      value = value.substr(1, value.size() - 2);
    }
    pairs.emplace_back(lines[i].substr(0, equals), value);
  }
  return Setting::FromPairs(pairs);
}

absl::StatusOr<v1::PassFormat> ImportJson(const PassTable& table, absl::string_view text,
                                          v1::PassSettings& own) {
  HEADRACE_ASSIGN_OR_RETURN(const Setting root, Setting::Parse(text));
  HEADRACE_ASSIGN_OR_RETURN(const auto members, root.Members());
  // With nothing set, all three readings of {} agree.
  if (members.empty() && own.switches_size() + own.options_size() + own.priorities_size() > 0) {
    return InvalidArgument("{} does not say which settings it replaces; use `headrace pass reset`");
  }
  if (root.Find("Switch") == nullptr && root.Find("Priority") == nullptr) {
    if (std::ranges::any_of(members, IsOptionKey, &Setting::key)) return TakeOptions(root, own);
    const auto is_inductor = [&table](const Setting& member) {
      return member.is_bool() || table.Find(InductorName(member.key())) != nullptr;
    };
    if (std::ranges::any_of(members, is_inductor)) return TakeInductor(table, members, own);
  }
  HEADRACE_ASSIGN_OR_RETURN(const SwitchFile file, ReadJsonSwitchFile(root));
  return TakeSwitchFile(table, file, own);
}

absl::StatusOr<v1::PassFormat> Import(const v1::Snapshot& before, absl::string_view text,
                                      v1::PassSettings& own) {
  if (text.size() > kMaxSettingsBytes) return InvalidArgument("it is larger than 1 MiB, the limit");
  if (absl::StrContains(text, '\0') || WireText(text, text.size()) != text) {
    return InvalidArgument("it is not UTF-8 text; save it as UTF-8");
  }
  text = WithoutBom(text);
  const absl::string_view start = absl::StripLeadingAsciiWhitespace(text);
  if (start.empty()) return InvalidArgument("the file is empty");
  const PassTable table(before);
  if (absl::StrContains("{[/", start[0])) return ImportJson(table, text, own);

  const std::string plain = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<absl::string_view> lines = absl::StrSplit(plain, '\n');
  for (absl::string_view& line : lines) line = absl::StripAsciiWhitespace(line);
  if (IsOptionKey(start)) {
    HEADRACE_ASSIGN_OR_RETURN(const Setting options, ReadOptionLines(lines));
    return TakeOptions(options, own);
  }
  HEADRACE_ASSIGN_OR_RETURN(const SwitchFile file, ReadLegacySwitchFile(lines));
  return TakeSwitchFile(table, file, own);
}

}  // namespace

absl::StatusOr<v1::PassFormat> ImportPasses(const v1::Snapshot& before, absl::string_view text,
                                            absl::string_view file_name, v1::PassSettings& own) {
  absl::StatusOr<v1::PassFormat> format = Import(before, text, own);
  if (format.ok() || file_name.empty()) return format;
  return Annotate(format.status(), WireText(file_name, kMaxFileNameBytes));
}

}  // namespace headrace
