#ifndef HEADRACE_CLIENT_STREAM_LEASE_H_
#define HEADRACE_CLIENT_STREAM_LEASE_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client/stream/page_map.h"
#include "core/base/file.h"
#include "core/base/mutex.h"

namespace headrace {

// A part of an arena that the daemon has lent to a consumer.
struct LentRange {
  std::shared_ptr<Mapping> arena;
  std::span<std::byte> pages;
  uint64_t lease_id = 0;
  uint64_t connection = 0;
  // False where only a device reads it, and the application never does.
  bool copy_on_write = true;
};

// Where finished leases wait for the stream's thread. Thread-safe.
class LeaseReturns {
 public:
  struct Ids {
    std::vector<uint64_t> released;
    std::vector<uint64_t> abandoned;
  };

  // `wake` is called when a return should not wait for the next message.
  explicit LeaseReturns(std::function<void()> wake) : wake_(std::move(wake)) {}

  void Add(LentRange range, bool reusable);
  // Drops the consumer's own writes to the returned ranges, so that the next batch
  // shows through, and lists the leases that belong to `connection`.
  Ids Collect(uint64_t connection);
  // After this, returns are ignored.
  void Close();

 private:
  const PageMap page_map_;
  Mutex mutex_;
  std::function<void()> wake_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::pair<LentRange, bool>> returned_ ABSL_GUARDED_BY(mutex_);
};

// Keeps a lent range for as long as any tensor refers to it.
class Lease {
 public:
  Lease(LentRange range, std::shared_ptr<LeaseReturns> returns)
      : range_(std::move(range)), returns_(std::move(returns)) {}
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // The application is getting it. Until then the daemon takes it back by itself.
  void HandOut();

 private:
  LentRange range_;
  const std::shared_ptr<LeaseReturns> returns_;
  std::optional<uint64_t> forks_at_hand_out_;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_LEASE_H_
