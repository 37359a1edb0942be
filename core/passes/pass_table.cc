#include "core/passes/pass_table.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/names.h"
#include "core/passes/catalogue.h"
#include "core/passes/stored_settings.h"

namespace headrace {
namespace {

using google::protobuf::util::MessageDifferencer;

constexpr char kOwnJob[] = "this job";
constexpr char kFallbackJob[] = "the job \"default\"";
// Near matches are slow to find, so further unknown names are only listed.
constexpr size_t kMaxNamesWithNearMatches = 5;

void Decide(v1::PassDecision& pass, bool enabled, v1::PassSource source, std::string reason) {
  pass.set_enabled(enabled);
  pass.set_source(source);
  pass.set_reason(std::move(reason));
}

v1::Tuning ReadTuning(std::map<std::string, std::string> options) {
  const auto state = [&options](const char* key) {
    if (!options.contains(key)) return "null";
    return options[key].empty() ? "off" : "on";
  };
  v1::Tuning tuning;
  tuning.set_op_tune_switch(state(kOpTuneOption));
  tuning.set_rl_tune_switch(state(kRlTuneOption));
  tuning.set_op_tune_list(options[kOpTuneOption]);
  tuning.set_rl_tune_list(options[kRlTuneOption]);
  tuning.set_pass_list(options[kPassListOption].empty() ? "invalid" : options[kPassListOption]);
  return tuning;
}

}  // namespace

PassTable::PassTable(const v1::Snapshot& snapshot) {
  const v1::PassSettings& own = snapshot.own().settings().passes();
  const v1::PassSettings& fallback = snapshot.fallback().settings().passes();
  for (const v1::PassInfo& info : BuiltInPasses()) Add(info);
  AddRegistered(own, fallback);

  // From the weakest layer up, each over the last.
  ApplyOptions(snapshot);
  for (const v1::PassSection section : kFusionSections) {
    if (AllOf(snapshot, section) == false) ApplyAllOff(section, kFallbackJob);
  }
  ApplyNamed(fallback, v1::PASS_SOURCE_DEFAULT_JOB, kFallbackJob);
  for (const v1::PassSection section : kFusionSections) {
    if (AllOf(own, section) == false) ApplyAllOff(section, kOwnJob);
  }
  ApplyNamed(own, v1::PASS_SOURCE_JOB, kOwnJob);

  const bool inherits = own.priorities().empty();
  std::vector<std::string> ranked;
  for (const auto& entry : (inherits ? fallback : own).priorities()) ranked.push_back(entry.name());
  Warn("the Priority section is kept for export, and switches nothing",
       inherits ? kFallbackJob : kOwnJob, ranked);
}

bool PassTable::Add(const v1::PassInfo& info) {
  if (IsAll(info.name()) || !index_.Add(info, decisions_.size())) return false;
  v1::PassDecision& pass = decisions_.emplace_back();
  *pass.mutable_info() = info;
  Decide(pass, !info.off_by_default(), v1::PASS_SOURCE_CATALOGUE, "the pass's own default");
  return true;
}

// "default" may have taken a name after the job did. The job's own pass then stands.
void PassTable::AddRegistered(const v1::PassSettings& own, const v1::PassSettings& fallback) {
  PassIndex own_index;
  for (int i = 0; i < own.registered_size(); ++i) own_index.Add(own.registered(i), i);
  std::vector<std::string> hidden;
  for (const v1::PassInfo& info : fallback.registered()) {
    const std::optional<size_t> rival = own_index.FindClash(info);
    if (rival && MessageDifferencer::Equals(info, own.registered(static_cast<int>(*rival)))) {
      continue;
    }
    if (rival || !Add(info)) hidden.push_back(info.name());
  }
  constexpr char kHidden[] = "registered passes are hidden by others with the same name or code";
  Warn(kHidden, kFallbackJob, hidden);
  hidden.clear();
  for (const v1::PassInfo& info : own.registered()) {
    if (!Add(info)) hidden.push_back(info.name());
  }
  Warn(kHidden, kOwnJob, hidden);
}

void PassTable::ApplyOptions(const v1::Snapshot& snapshot) {
  std::map<std::string, std::string> options = OptionsOf(snapshot);
  tuning_ = ReadTuning(options);
  if (options.contains(kAllowListOption)) {
    const bool is_own = std::ranges::any_of(
        snapshot.own().settings().passes().options(),
        [](const v1::PassOption& option) { return option.key() == kAllowListOption; });
    ApplyAllowList(options[kAllowListOption], is_own ? kOwnJob : kFallbackJob);
  }
  for (const char* key : {kAllowListOption, kOpTuneOption, kRlTuneOption, kPassListOption}) {
    options.erase(key);
  }
  std::vector<std::string> unknown;
  for (const auto& option : options) unknown.push_back(option.first);
  if (unknown.empty()) return;
  warnings_.push_back("unknown options are kept for export, and do nothing: " + ListNames(unknown));
}

void PassTable::ApplyAllowList(absl::string_view list, absl::string_view job) {
  bool all = false;
  std::set<const v1::PassDecision*> listed;
  std::vector<std::string> unknown;
  for (absl::string_view item : absl::StrSplit(list, ':', absl::SkipWhitespace())) {
    item = absl::StripAsciiWhitespace(item);
    if (IsAll(item)) {
      all = true;
    } else if (const v1::PassDecision* pass = Find(item); pass && pass->info().has_code()) {
      listed.insert(pass);
    } else {
      unknown.emplace_back(item);
    }
  }
  for (v1::PassDecision& pass : decisions_) {
    if (!pass.info().has_code()) continue;
    const bool enabled = all || listed.contains(&pass);
    Decide(pass, enabled, v1::PASS_SOURCE_ALLOW_LIST,
           absl::StrCat(kAllowListOption, " of ", job, enabled ? " lists " : " does not list ",
                        all ? kAllPasses : absl::StrCat(pass.info().code())));
  }
  Warn("opt_module.fe, which is split on \":\", has items that are no pass's code", job, unknown);
}

void PassTable::ApplyAllOff(v1::PassSection section, absl::string_view job) {
  for (v1::PassDecision& pass : decisions_) {
    if (pass.info().section() != section) continue;
    Decide(pass, false, v1::PASS_SOURCE_ALL,
           absl::StrCat(job, " sets ALL off in ", FusionSectionName(section)));
  }
}

void PassTable::ApplyNamed(const v1::PassSettings& settings, v1::PassSource source,
                           absl::string_view job) {
  std::vector<std::string> misplaced;
  for (const v1::PassSwitch& entry : settings.switches()) {
    if (IsAll(entry.name())) continue;
    if (const v1::PassDecision* target = Target(entry)) {
      v1::PassDecision& pass = decisions_[target - decisions_.data()];
      // Two kept names may have become one pass's. Off then wins, as in CANN.
      if (pass.source() == source && !pass.enabled()) continue;
      Decide(pass, entry.enabled(), source,
             absl::StrCat(job, " sets it ", entry.enabled() ? "on" : "off"));
    } else if (Find(entry.name()) != nullptr) {
      misplaced.push_back(entry.name());
    } else {
      unknown_names_.insert(entry.name());
    }
  }
  Warn("passes under a section that is not theirs are kept for export, and switch nothing", job,
       misplaced);
}

void PassTable::Warn(absl::string_view what, absl::string_view job,
                     const std::vector<std::string>& items) {
  if (items.empty()) return;
  warnings_.push_back(absl::StrCat("in ", job, ", ", what, ": ", ListNames(items)));
}

const v1::PassDecision* PassTable::Target(const v1::PassSwitch& entry) const {
  const v1::PassDecision* pass = Find(entry.name());
  if (pass == nullptr) return nullptr;
  const v1::PassSection section = pass->info().section();
  return section == v1::PASS_SECTION_UNSPECIFIED || AppliesTo(entry, section) ? pass : nullptr;
}

absl::Status PassTable::UnknownPass(absl::string_view name) const {
  std::vector<std::string> known;
  for (const v1::PassDecision& pass : decisions_) {
    known.push_back(pass.info().name());
    if (!pass.info().cann_name().empty()) known.push_back(pass.info().cann_name());
  }
  return UnknownName("pass", name, known);
}

std::vector<std::string> PassTable::Warnings() const {
  std::vector<std::string> warnings;
  std::vector<std::string> others;
  for (const std::string& name : unknown_names_) {
    if (warnings.size() < kMaxNamesWithNearMatches) {
      warnings.push_back(absl::StrCat("kept for export, but ", UnknownPass(name).message()));
    } else {
      others.push_back(name);
    }
  }
  if (!others.empty()) warnings.push_back("also unknown, and kept: " + ListNames(others));
  warnings.insert(warnings.end(), warnings_.begin(), warnings_.end());
  return warnings;
}

}  // namespace headrace
