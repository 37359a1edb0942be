#ifndef HEADRACE_CORE_BASE_CLOCK_H_
#define HEADRACE_CORE_BASE_CLOCK_H_

#include <chrono>

namespace headrace {

// Every deadline and interval uses the monotonic clock.
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

inline constexpr Time kNever = Time::max();

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace headrace

#endif  // HEADRACE_CORE_BASE_CLOCK_H_
