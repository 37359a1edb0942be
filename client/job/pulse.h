#ifndef HEADRACE_CLIENT_JOB_PULSE_H_
#define HEADRACE_CLIENT_JOB_PULSE_H_

#include <atomic>
#include <bitset>
#include <optional>

#include "core/base/clock.h"
#include "headrace/v1/vitals.pb.h"

namespace headrace {

// All the time that this process's garbage collector has taken. Its binding adds to it.
inline std::atomic<Duration::rep> collector_time = 0;

// What a look at a rank's stack has shown. See v1.Vitals.
struct Whereabouts {
  uint32_t place = 0;
  std::optional<uint64_t> collectives;
  bool in_collective = false;
  bool in_backward = false;
  v1::Vitals::Pause pause = v1::Vitals::PAUSE_UNSPECIFIED;
  // It has got further in its pause since the last look.
  bool at_work = false;
};

// A rank's signs of progress, and the gaps between them. Not thread-safe.
class Pulse {
 public:
  // The training thread calls these two.
  void EndStep(Duration length, Time now);
  void NoteSign(Time now);
  // The looker has had the GIL, and in a long step has seen this.
  void NoteLook(const std::optional<Whereabouts>& seen, Time now);

  // In a quiet time it reads a file of /proc: reading or writing much is a sign too.
  void Describe(Time now, v1::Vitals& vitals);
  // A pause has begun or ended since then. The daemon's patience depends on it.
  bool has_news() const { return seen_.pause != described_pause_; }

 private:
  int thread_id_ = OwnThreadId();
  uint64_t ended_steps_ = 0;
  double usual_step_seconds_ = 0;
  Duration long_step_{};
  Time long_step_expiry_;
  Time last_sign_ = Clock::now();
  Duration longest_quiet_{};
  Duration longest_at_start_{};
  std::optional<Time> last_look_;
  Whereabouts seen_;
  v1::Vitals::Pause described_pause_ = v1::Vitals::PAUSE_UNSPECIFIED;
  // The kinds that have ended in this step.
  std::bitset<v1::Vitals::Pause_ARRAYSIZE> ended_pauses_;
  bool ended_wait_ = false;
  std::optional<uint64_t> file_bytes_;

  static int OwnThreadId();
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_JOB_PULSE_H_
