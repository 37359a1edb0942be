#ifndef HEADRACE_SERVER_CHANNEL_TURNS_H_
#define HEADRACE_SERVER_CHANNEL_TURNS_H_

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/channel/amount.h"
#include "server/channel/queued_batch.h"

namespace headrace::server {

// A fixed order of producers, and the batches that wait for their turn in it. A producer's n-th
// turn is due at the time (n + 1/2) / weight, and ties go by id. That spreads each one's turns
// evenly, and the place in the order follows from the turns that each has had. Not thread-safe.
class Turns {
 public:
  struct Taker {
    std::string id;
    uint32_t slot = 0;
    double weight = 1;
    uint64_t turns = 0;
  };

  // The staged batches stay.
  void Arrange(std::vector<Taker> takers);
  // Null if none is left.
  const Taker* due() const { return takers_.empty() ? nullptr : &takers_.front(); }
  // Takes the one that is due out of the order.
  void PassOver();

  void Stage(StagedBatch staged);
  // Nothing unless the one that is due has a batch.
  std::optional<StagedBatch> TakeDue();
  // Empties it, slot by slot.
  std::vector<StagedBatch> TakeAll();

  Amount staged() const { return staged_; }
  // Whether a producer has staged over half of its part of the capacity.
  bool FarAhead(uint32_t slot, Amount capacity) const;
  // Visits the slots for which that may have changed since the last call, at an equal capacity.
  // False, with no visit, if it may have for all.
  bool TakeChanged(absl::FunctionRef<void(uint32_t slot)> visit);
  void ForEach(absl::FunctionRef<void(StagedBatch&)> visit);
  void ForEach(absl::FunctionRef<void(const StagedBatch&)> visit) const;

 private:
  struct Backlog {
    std::deque<StagedBatch> batches;
    Amount amount;
    double part = 1;
    bool changed = false;
  };

  // Notes that it is about to change.
  Backlog& Touch(uint32_t slot);

  std::vector<Taker> takers_;  // A heap.
  std::map<uint32_t, Backlog> backlogs_;
  std::vector<uint32_t> changed_;
  bool rearranged_ = true;
  Amount staged_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_TURNS_H_
