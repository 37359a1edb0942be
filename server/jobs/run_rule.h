#ifndef HEADRACE_SERVER_JOBS_RUN_RULE_H_
#define HEADRACE_SERVER_JOBS_RUN_RULE_H_

#include <cstdint>

#include "absl/time/time.h"

namespace headrace::server {

// A job's latest run, at one daemon or in a whole fleet, as an arriving rank finds it.
struct RunFacts {
  // 0 if its ranks have no launcher.
  uint32_t world_size = 0;
  bool had_any_rank = false;
  bool had_this_rank = false;
  bool has_attached_rank = false;
  // Since the last sign of life that is known.
  absl::Duration quiet_for;
};

// Whether a rank that names no run joins that one, or starts another. Ranks do not talk to each
// other, so a rank that comes a second time is what shows a restart.
inline bool JoinsRun(uint32_t world_size, const RunFacts& run) {
  constexpr absl::Duration kJoinWindow = absl::Minutes(1);
  if (run.world_size != world_size || run.had_this_rank) return false;
  if (run.has_attached_rank) return true;
  // Ranks with no launcher need not overlap; those with one do, or the launch has failed.
  return run.quiet_for < kJoinWindow && (world_size == 0 || !run.had_any_rank);
}

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_JOBS_RUN_RULE_H_
