#ifndef HEADRACE_CLIENT_PYTHON_GIL_H_
#define HEADRACE_CLIENT_PYTHON_GIL_H_

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

// How the library's waits and errors meet the interpreter.

namespace headrace::python {

// Runs `work` with the GIL released. Unless `interruptible`, signals wait until it is done.
void RunWithoutGil(absl::FunctionRef<void()> work, bool interruptible = true);

// Runs `work`, and only then logs its warnings, so that no Python runs under one of its locks.
void RunDeferringLog(absl::FunctionRef<void()> work);

// ClientOptions' callbacks. They only act inside those two.
bool CheckSignals();
void LogWarning(absl::string_view message);

// Raises the pending signal's exception, or the class that headrace.errors has for the status.
void RaiseIfFailed(const absl::Status& status);
[[noreturn]] void Raise(const char* error_class, absl::string_view message);

template <typename T>
T ValueOrRaise(absl::StatusOr<T> result) {
  RaiseIfFailed(result.status());
  return *std::move(result);
}

// Runs a call that may wait, and returns its value or raises its error.
template <typename Call>
auto Blocking(Call call) {
  decltype(call()) result;
  RunWithoutGil([&] { result = call(); });
  if constexpr (std::is_same_v<decltype(result), absl::Status>) {
    RaiseIfFailed(result);
  } else {
    return ValueOrRaise(std::move(result));
  }
}

// Seconds, or None for no limit.
using Timeout = std::optional<double>;
absl::Duration DurationOf(Timeout seconds);

// Detaches a stream that is garbage, without holding the GIL.
template <typename Stream>
class Handle {
 public:
  explicit Handle(Stream stream) : stream_(std::move(stream)) {}
  ~Handle() {
    RunWithoutGil([this] { stream_.reset(); }, /*interruptible=*/false);
  }
  Stream* operator->() { return &*stream_; }

 private:
  std::optional<Stream> stream_;
};

// Keeps `object` alive. Any thread may drop the result, without the GIL; the object
// is released when the next RunWithoutGil() ends.
std::shared_ptr<void> Retain(nanobind::object object);

}  // namespace headrace::python

#endif  // HEADRACE_CLIENT_PYTHON_GIL_H_
