#ifndef HEADRACE_CORE_PASSES_PASS_TABLE_H_
#define HEADRACE_CORE_PASSES_PASS_TABLE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/passes/pass_index.h"
#include "headrace/v1/pass.pb.h"
#include "headrace/v1/settings.pb.h"

namespace headrace {

// The decision on every pass that a job knows. Immutable, so any thread may ask. The first layer
// that applies decides:
//
//   1. The job names the pass.
//   2. The job has ALL:off for its section, which is Graph or UB.
//   3. The job "default" names it.
//   4. "default" has ALL:off there, and the job does not have ALL:on.
//   5. opt_module.fe, the job's or else that of "default", if the pass has a code.
//   6. The pass's own default.
class PassTable {
 public:
  // Takes any snapshot. What makes no sense in it switches nothing.
  explicit PassTable(const v1::Snapshot& snapshot);

  // The catalogue's passes, then those that "default" registered, then the job's.
  const std::vector<v1::PassDecision>& decisions() const { return decisions_; }

  // By name, CANN name or code, in any letter case. Null if unknown. Never allocates.
  const v1::PassDecision* Find(absl::string_view name) const {
    const std::optional<size_t> position = index_.Find(name);
    return position ? &decisions_[*position] : nullptr;
  }

  // NOT_FOUND, with near names.
  absl::Status UnknownPass(absl::string_view name) const;

  // The known pass that a stored switch acts on, or null.
  const v1::PassDecision* Target(const v1::PassSwitch& entry) const;

  const v1::Tuning& tuning() const { return tuning_; }

  // What is kept but switches nothing. The count and the length are bounded.
  std::vector<std::string> Warnings() const;

 private:
  bool Add(const v1::PassInfo& info);
  void AddRegistered(const v1::PassSettings& own, const v1::PassSettings& fallback);
  void ApplyOptions(const v1::Snapshot& snapshot);
  void ApplyAllowList(absl::string_view list, absl::string_view job);
  void ApplyAllOff(v1::PassSection section, absl::string_view job);
  void ApplyNamed(const v1::PassSettings& settings, v1::PassSource source, absl::string_view job);
  // Adds a warning that lists the items, if there are any.
  void Warn(absl::string_view what, absl::string_view job, const std::vector<std::string>& items);

  PassIndex index_;
  std::vector<v1::PassDecision> decisions_;
  v1::Tuning tuning_;
  std::vector<std::string> warnings_;
  std::set<std::string> unknown_names_;
};

}  // namespace headrace

#endif  // HEADRACE_CORE_PASSES_PASS_TABLE_H_
