#ifndef HEADRACE_SERVER_BASE_HEADROOM_H_
#define HEADRACE_SERVER_BASE_HEADROOM_H_

#include <algorithm>
#include <atomic>
#include <memory>

#include "absl/status/statusor.h"
#include "core/base/units.h"

// Channels reserve all of --memory_limit. The daemon takes at most half as much again: an eighth
// for its streams, an eighth for data on its way, and a quarter as Headroom.
namespace headrace::server {

// A stream and its connection take about 128 KiB.
inline int StreamsThatFit(uint64_t memory_limit_bytes) {
  return static_cast<int>(std::clamp<uint64_t>(memory_limit_bytes / kMiB, 256, 1 << 20));
}

// What gRPC and links may hold of all producers' data.
inline uint64_t TransitBytes(uint64_t memory_limit_bytes) { return memory_limit_bytes / 8; }

// The memory that streams and channels share, beside the channels' reservations. gRPC's own quota
// would end streams at random. Thread-safe.
class Headroom : public std::enable_shared_from_this<Headroom> {
 public:
  enum class Use {
    // Deeper queues, and free pages that stay mapped: while all but links take up to a quarter.
    kComfort,
    // Batches that have credit: an eighth more.
    kPromise,
    // Rings, bulk connections, and batches that may outlast their queue: while all take up to three
    // quarters, of which links take two.
    kLink,
    // What would otherwise be refused.
    kNeed,
  };

  // One holder's part, which goes back with it. Not thread-safe.
  class Draw {
   public:
    explicit Draw(Headroom& from) : from_(from.shared_from_this()) {}
    Draw(const Draw&) = delete;
    ~Draw() { Set(0); }

    // What it could be, beside the others as they are.
    uint64_t Most(Use use) const;
    bool TrySet(Use use, uint64_t bytes);
    // For memory that is taken already.
    void Set(uint64_t bytes);

   private:
    const std::shared_ptr<Headroom> from_;
    uint64_t bytes_ = 0;
  };
  using Share = std::shared_ptr<void>;

  // A shared_ptr must own it.
  explicit Headroom(uint64_t memory_limit_bytes)
      : size_(std::max(memory_limit_bytes / 4, 32 * kMiB)) {}

  uint64_t size() const { return size_; }
  // How far gRPC may read ahead of the daemon on each stream.
  int window_bytes() const { return static_cast<int>(std::min<uint64_t>(size_ / 256, 4 * kMiB)); }

  // Null if there is no room for it. A lent batch counts as a link, and as it can be copied
  // instead, it leaves the rest an eighth.
  Share TakeForLink(uint64_t bytes) { return TakeAsLink(bytes, size_ / 2); }
  Share TakeToLend(uint64_t bytes) { return TakeAsLink(bytes, size_ / 8 * 3); }
  // For a message that waits, as for room in a channel.
  absl::StatusOr<Share> TakeToWait(uint64_t bytes);

 private:
  uint64_t BoundOf(Use use) const;
  Share TakeAsLink(uint64_t bytes, uint64_t most_of_links);

  const uint64_t size_;
  std::atomic<uint64_t> used_ = 0;
  std::atomic<uint64_t> links_ = 0;  // A part of that.
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_BASE_HEADROOM_H_
