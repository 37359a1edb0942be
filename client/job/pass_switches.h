#ifndef HEADRACE_CLIENT_JOB_PASS_SWITCHES_H_
#define HEADRACE_CLIENT_JOB_PASS_SWITCHES_H_

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/job/notices.h"
#include "core/base/mutex.h"
#include "core/passes/pass_table.h"

namespace headrace {

// A rank's view of its job's passes, and what it has handed to compilers. See Job for the calls
// that it passes on. Thread-safe. A forked child may go on asking: the link's thread, which could
// be anywhere at the fork, takes only `link_mutex_`.
class PassSwitches {
 public:
  using Passes = google::protobuf::RepeatedPtrField<v1::PassInfo>;

  explicit PassSwitches(Notices& notices);

  void Apply(v1::Snapshot snapshot);

  bool Enabled(absl::string_view name);
  std::shared_ptr<const PassTable> table() const;
  std::vector<v1::PassSwitch> ForCompiler(v1::PassSection section,
                                          std::span<const std::string> unsupported, uint64_t step);
  bool recompile_due() const;
  // Nothing before the first ForCompiler().
  std::optional<v1::Compilation> Describe() const;

  // The pass is known here at once, and in the daemon once it is confirmed.
  absl::Status Register(const v1::PassInfo& pass);
  Passes Unconfirmed() const;
  void Confirm(const Passes& passes);

 private:
  struct Handed {
    std::map<std::string, bool> requested;
    std::vector<v1::PassSwitch> switches;
  };

  void ReviewCompilation() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::map<std::string, bool> Requested(v1::PassSection section) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Notices& notices_;
  mutable Mutex mutex_;
  mutable Mutex link_mutex_;                       // After `mutex_`, and never in a forked child.
  v1::Snapshot snapshot_ ABSL_GUARDED_BY(mutex_);  // With the passes below registered.
  Passes registered_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, v1::PassInfo> unconfirmed_ ABSL_GUARDED_BY(link_mutex_);
  std::shared_ptr<const PassTable> table_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> unknown_ ABSL_GUARDED_BY(mutex_);
  std::map<v1::PassSection, Handed> handed_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::Compilation> compilation_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::Compilation> reported_ ABSL_GUARDED_BY(link_mutex_);
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_JOB_PASS_SWITCHES_H_
