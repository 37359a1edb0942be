#ifndef HEADRACE_CORE_PASSES_STORED_SETTINGS_H_
#define HEADRACE_CORE_PASSES_STORED_SETTINGS_H_

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "headrace/v1/settings.pb.h"

// How v1::PassSettings is laid out. A switch of a known pass has the pass's own name and no
// section. ALL has one entry for each section. A kept name is as its file had it.

namespace headrace {

inline constexpr char kAllPasses[] = "ALL";
inline constexpr std::array kFusionSections = {v1::PASS_SECTION_GRAPH, v1::PASS_SECTION_UB};
inline constexpr std::array kPriorityGroups = {"Top", "Main", "Down"};
inline constexpr uint32_t kPrioritiesPerGroup = 1000;

inline constexpr char kOptionPrefix[] = "opt_module.";
inline constexpr char kAllowListOption[] = "opt_module.fe";
inline constexpr char kOpTuneOption[] = "opt_module.op_tune";
inline constexpr char kRlTuneOption[] = "opt_module.rl_tune";
inline constexpr char kPassListOption[] = "opt_module.pass";

// Of one job, and of one request. An imported name that nothing knows counts as a switch.
inline constexpr int kMaxPassSwitches = 4000;
inline constexpr size_t kMaxPassOptions = 64;
inline constexpr size_t kMaxPassOptionBytes = 64 << 10;

bool IsAll(absl::string_view name);
// Real files have placeholders for names, so these are looser than those of registered passes.
absl::Status CheckKeptName(absl::string_view name);
// "GraphFusion" or "UBFusion", as switch files have it.
std::string FusionSectionName(v1::PassSection section);

v1::PassSwitch MakeSwitch(absl::string_view name, bool enabled,
                          v1::PassSection section = v1::PASS_SECTION_UNSPECIFIED);
// Whether Inductor JSON stands for the entry, be its name known or not.
bool IsInductorSwitch(const v1::PassSwitch& entry);
// Whether the entry has that section, or none.
bool AppliesTo(const v1::PassSwitch& entry, v1::PassSection section);
// What ALL is set to in a section, if it is set.
std::optional<bool> AllOf(const v1::PassSettings& settings, v1::PassSection section);
// The job's, or else that of "default".
std::optional<bool> AllOf(const v1::Snapshot& snapshot, v1::PassSection section);

// Replaces the switches, sorted. Past the limit it fails, and changes nothing.
absl::Status StoreSwitches(std::vector<v1::PassSwitch> switches, v1::PassSettings& settings);

// The job's options over those of "default", key by key.
std::map<std::string, std::string> OptionsOf(const v1::Snapshot& snapshot);

// Quoted for a message, and cut short if there are many.
std::string ListNames(const std::vector<std::string>& names);

}  // namespace headrace

#endif  // HEADRACE_CORE_PASSES_STORED_SETTINGS_H_
