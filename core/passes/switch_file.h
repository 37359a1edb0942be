#ifndef HEADRACE_CORE_PASSES_SWITCH_FILE_H_
#define HEADRACE_CORE_PASSES_SWITCH_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/config/setting.h"
#include "headrace/v1/pass_settings.pb.h"

// The syntax of CANN's fusion_switch.cfg. Names are checked against no list here.

namespace headrace {

struct SwitchFile {
  // Those of the legacy form have no section.
  std::vector<v1::PassSwitch> switches;
  std::vector<v1::PassPriority> priorities;
};

absl::StatusOr<SwitchFile> ReadJsonSwitchFile(const Setting& root);
// `lines` are trimmed, and the empty ones are there to be counted.
absl::StatusOr<SwitchFile> ReadLegacySwitchFile(const std::vector<absl::string_view>& lines);

// The JSON form, with names in order. Each entry must be Graph or UB, and its text UTF-8.
std::string WriteSwitchFile(const SwitchFile& file);

}  // namespace headrace

#endif  // HEADRACE_CORE_PASSES_SWITCH_FILE_H_
