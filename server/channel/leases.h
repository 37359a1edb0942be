#ifndef HEADRACE_SERVER_CHANNEL_LEASES_H_
#define HEADRACE_SERVER_CHANNEL_LEASES_H_

#include <memory>

#include "absl/container/btree_map.h"
#include "server/channel/arena.h"

namespace headrace::server {

// The blocks lent to one consumer. Its copy-on-write mapping shows later writes
// to the arena, so a block is reused only on the consumer's word. Not thread-safe.
class Leases {
 public:
  Leases() = default;
  Leases(const Leases&) = delete;
  Leases& operator=(const Leases&) = delete;
  ~Leases() { AbandonAll(); }

  // A consumer that keeps its batches gets copies, rather than most of the arena.
  bool Allows(const Block& block, uint64_t capacity_bytes) const {
    return lent_.size() < kAlwaysAllowed || bytes_ + block.size() <= capacity_bytes / 4 * 3;
  }

  // Returns the lease's id. `delivery` is the count of deliveries before this one.
  uint64_t Lend(std::shared_ptr<Block> block, Headroom::Share loan, uint64_t delivery) {
    bytes_ += block->size();
    lent_.emplace(++last_id_, Lease{std::move(block), std::move(loan), delivery});
    return last_id_;
  }

  // Unknown ids are ignored.
  void Release(uint64_t id) {
    if (const auto lease = lent_.extract(id)) bytes_ -= lease.mapped().block->size();
  }

  void Abandon(uint64_t id) {
    if (const auto lease = lent_.find(id); lease != lent_.end()) lease->second.block->Abandon();
    Release(id);
  }

  // Releases the leases of all deliveries but the first `taken`.
  void Rewind(uint64_t taken) {
    while (!lent_.empty() && lent_.rbegin()->second.delivery >= taken) {
      Release(lent_.rbegin()->first);
    }
  }

  void AbandonAll() {
    while (!lent_.empty()) Abandon(lent_.begin()->first);
  }

 private:
  static constexpr size_t kAlwaysAllowed = 8;

  struct Lease {
    std::shared_ptr<Block> block;
    Headroom::Share loan;
    uint64_t delivery;
  };

  absl::btree_map<uint64_t, Lease> lent_;
  uint64_t last_id_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_LEASES_H_
