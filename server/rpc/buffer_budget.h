#ifndef HEADRACE_SERVER_RPC_BUFFER_BUDGET_H_
#define HEADRACE_SERVER_RPC_BUFFER_BUDGET_H_

#include <algorithm>
#include <atomic>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "core/base/units.h"

namespace headrace::server {

// Bounds the buffers that streams hold outside the channels: messages that wait, as for room in a
// channel, and those of links. gRPC's own quota would end streams at random. It must outlive its
// shares. Thread-safe.
class BufferBudget {
 public:
  // Gives its bytes back when it goes.
  using Share = std::shared_ptr<void>;

  explicit BufferBudget(uint64_t memory_limit_bytes)
      : size_(std::clamp<uint64_t>(memory_limit_bytes / 4, 32 * kMiB, 2 * kGiB)) {}

  // How far gRPC may read ahead of the daemon on each stream.
  int window_bytes() const { return static_cast<int>(std::min<uint64_t>(size_ / 256, 4 * kMiB)); }

  // For a message that waits.
  absl::StatusOr<Share> Take(uint64_t bytes) {
    if (Share share = TakeWithin(size_, bytes)) return share;
    return absl::UnavailableError(absl::StrCat(
        "messages that wait, as do those without credit at a full channel, already take the ",
        FormatBytes(size_),
        " that --memory_limit allows them. Ask for credit, or attach again later"));
  }

  // For what only makes a stream faster. Null if that would leave the messages less than half.
  Share TakeSpare(uint64_t bytes) { return TakeWithin(size_ / 2, bytes); }

 private:
  Share TakeWithin(uint64_t bound, uint64_t bytes) {
    const bool fits = (used_ += bytes) <= bound;
    Share share(this, [this, bytes](void*) { used_ -= bytes; });
    return fits ? share : nullptr;
  }

  const uint64_t size_;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_BUFFER_BUDGET_H_
