#ifndef HEADRACE_SERVER_CHANNEL_ARENA_H_
#define HEADRACE_SERVER_CHANNEL_ARENA_H_

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "core/base/file.h"
#include "core/base/mutex.h"
#include "server/base/headroom.h"

namespace headrace::server {

class Block;

// A sealed memfd that holds a channel's payload. It lives as long as any of its
// blocks. Thread-safe.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Only touched pages take memory. Free ones stay mapped, as they are soon used again.
  struct Warmth {
    size_t reserved_bytes;  // Up to here they always stay.
    size_t most_bytes;      // Blocks that begin below this stay if there is headroom.
  };
  static absl::StatusOr<std::shared_ptr<Arena>> Create(uint32_t id, size_t size, Warmth warmth,
                                                       Headroom& headroom);

  // The lowest range that fits, which keeps the touched pages few; null if none
  // does. A block that is large enough to be lent takes whole pages.
  std::shared_ptr<Block> Allocate(size_t size);

  // Gives no page back until it retires. A client that has pinned the pages would go
  // on reading the old ones.
  void KeepPages();
  // Gives the pages that are free now back to the kernel, unless they are pinned.
  void Cool();
  // Gives free pages back to the kernel, from now on at once.
  void Retire();

  bool retired();
  uint32_t id() const { return id_; }
  int fd() const { return file_.get(); }
  size_t size() const { return mapping_->bytes().size(); }
  uint64_t abandoned_bytes() const { return abandoned_bytes_; }

 private:
  friend class Block;

  Arena(uint32_t id, Descriptor file, std::unique_ptr<Mapping> mapping, Warmth warmth,
        Headroom& headroom);
  void Free(size_t offset, size_t size, bool discard);
  void Discard(size_t begin, size_t end) const;

  const uint32_t id_;
  const Descriptor file_;
  const std::unique_ptr<Mapping> mapping_;
  const Warmth warmth_;
  std::atomic<uint64_t> abandoned_bytes_ = 0;
  Mutex mutex_;
  size_t warm_bytes_ ABSL_GUARDED_BY(mutex_);    // Free pages below it stay. 0 once it has retired.
  Headroom::Draw draw_ ABSL_GUARDED_BY(mutex_);  // For those that are not reserved.
  bool pinned_ ABSL_GUARDED_BY(mutex_) = false;
  absl::btree_map<size_t, size_t> free_ ABSL_GUARDED_BY(mutex_);  // Begin to end.
  std::vector<Headroom::Share> abandoned_loans_ ABSL_GUARDED_BY(mutex_);
};

// A range of an arena, which is reused once the last reference has gone.
class Block {
 public:
  Block(std::shared_ptr<Arena> arena, size_t offset, size_t size)
      : arena_(std::move(arena)), offset_(offset), size_(size) {}
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  // Pays for its pages, which a borrower may keep after the queue has let them go. All borrowers
  // share one loan. Null if there is no headroom. This and Abandon() need its channel's mutex.
  Headroom::Share TakeLoan(Headroom& headroom);
  // Never reuse it: a client that can no longer be asked may still be using it. Its pages, and any
  // loan, then last as long as the arena.
  void Abandon();
  // Give its pages back to the kernel when it is freed.
  void Discard() { discard_ = true; }
  // Frees the whole pages past `size`. Only for the sole owner of a page-aligned block.
  void Shrink(size_t size);

  const Arena& arena() const { return *arena_; }
  size_t offset() const { return offset_; }
  size_t size() const { return size_; }
  std::byte* data() const { return arena_->mapping_->bytes().data() + offset_; }

 private:
  const std::shared_ptr<Arena> arena_;
  const size_t offset_;
  size_t size_;
  std::atomic<bool> abandoned_ = false;
  bool discard_ = false;
  std::weak_ptr<void> loan_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_ARENA_H_
