#include "client/job/pulse.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/process.h"
#include "core/base/units.h"

namespace headrace {
namespace {

// Until then the first step, which may have compiled, is all the history that there is.
constexpr uint64_t kStartSteps = 3;
constexpr Duration kQuiet = std::chrono::seconds(1);
// The looker comes once a second.
constexpr Duration kGilPatience = std::chrono::milliseconds(2500);

}  // namespace

int Pulse::OwnThreadId() {
  thread_local const auto id = static_cast<int>(syscall(SYS_gettid));
  return id;
}

void Pulse::EndStep(Duration length, Time now) {
  NoteSign(now);
  thread_id_ = OwnThreadId();
  seen_ = {};
  ended_pauses_.reset();
  ended_wait_ = false;
  if (length >= long_step_ || now >= long_step_expiry_) {
    long_step_ = length;
    long_step_expiry_ = now + length;
  }
  // A pause moves it little.
  usual_step_seconds_ =
      ended_steps_ < kStartSteps
          ? Seconds(length)
          : std::lerp(usual_step_seconds_, std::min(Seconds(length), 2 * usual_step_seconds_), 0.1);
  if (++ended_steps_ == kStartSteps) longest_at_start_ = {};
}

void Pulse::NoteSign(Time now) {
  Duration& longest = ended_steps_ == 0 ? longest_at_start_ : longest_quiet_;
  longest = std::max(longest, now - last_sign_);
  last_sign_ = now;
  file_bytes_.reset();
}

void Pulse::NoteLook(const std::optional<Whereabouts>& seen, Time now) {
  last_look_ = now;
  if (!seen) return;
  const Whereabouts before = std::exchange(seen_, *seen);
  // The rest of the step gets its own time, but a loop that retries a pause for ever does not.
  const bool ends_pause = before.pause != v1::Vitals::PAUSE_UNSPECIFIED &&
                          before.pause != seen->pause && !ended_pauses_.test(before.pause);
  if (ends_pause) ended_pauses_.set(before.pause);
  // Likewise after it has waited out another rank's pause.
  const bool ends_wait =
      before.in_collective && !seen->in_collective && !std::exchange(ended_wait_, true);
  if (ends_pause || ends_wait || seen->at_work) NoteSign(now);
}

void Pulse::Describe(Time now, v1::Vitals& vitals) {
  if (now - last_sign_ > kQuiet) {
    const uint64_t bytes = FileBytesOfThread(thread_id_);
    // Not the lines that a loop logs while it retries.
    if (bytes > std::exchange(file_bytes_, bytes).value_or(bytes) + kMiB) NoteSign(now);
  }
  vitals.set_ended_steps(ended_steps_);
  vitals.set_usual_step_seconds(usual_step_seconds_);
  vitals.set_long_step_seconds(now < long_step_expiry_ ? Seconds(long_step_) : 0);
  vitals.set_quiet_seconds(Seconds(now - last_sign_));
  vitals.set_longest_quiet_seconds(
      Seconds(std::max(longest_quiet_, ended_steps_ > 0 ? longest_at_start_ : Duration())));
  vitals.set_pause(described_pause_ = seen_.pause);
  vitals.set_place(seen_.place);
  vitals.set_in_backward(seen_.in_backward);
  if (seen_.collectives) vitals.set_collectives(*seen_.collectives);
  if (seen_.in_collective) vitals.set_wait(v1::Vitals::WAIT_RANKS);
  vitals.set_holds_gil(last_look_ && now - std::max(*last_look_, last_sign_) > kGilPatience);
}

}  // namespace headrace
