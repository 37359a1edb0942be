#ifndef HEADRACE_SERVER_CHANNEL_LEDGER_H_
#define HEADRACE_SERVER_CHANNEL_LEDGER_H_

#include <optional>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/inlined_vector.h"
#include "core/wire/position.h"
#include "server/channel/amount.h"
#include "server/channel/round_map.h"

namespace headrace::server {

// What each lane of one group has been sent and has acknowledged. A round is
// settled once every lane has acknowledged its batch. Not thread-safe.
//
// A batch moves: ready -> out (Lend), out -> ready (Return), out -> acknowledged
// (Acknowledge), ready -> acknowledged (Skip), acknowledged -> ready (Reopen).
class Ledger {
 public:
  struct Loan {
    Amount round;
    bool repeat;
  };

  Ledger(uint32_t lanes, Position start)
      : lanes_(lanes, Lane{.passed = start}), passed_(start), last_lanes_(lanes) {}

  // Adds a round that has a batch for the first `lanes` lanes.
  void AddRound(Position position, uint32_t lanes, Amount amount);

  std::optional<Position> FirstReady(uint32_t lane) const;
  // Nothing unless that batch is ready.
  std::optional<Loan> Lend(Position position, uint32_t lane, uint64_t holder);
  // `seen` says whether the holder's application may have got the batch.
  void Return(Position position, uint32_t lane, bool seen);
  // The holder is back and never saw its returned batches.
  void Unsee(uint32_t lane, uint64_t holder);
  void Acknowledge(Position position, uint32_t lane);

  // Records that a lane has read up to `position`.
  void Pass(uint32_t lane, Position position);
  // Acknowledges the lane's ready batches in [from, to), and those yet to come.
  void Skip(uint32_t lane, Position from, Position to);
  // Takes back a lane's part in every round that is not settled.
  void Reopen(uint32_t lane);

  // Settles a round whatever its state.
  void Settle(Position position);
  void SettleAll();
  // The rounds settled since the last call.
  std::vector<Position> TakeSettled() { return std::exchange(settled_, {}); }

  // Where a new consumer of this lane would start.
  Position NextFor(uint32_t lane) const;
  // Every lane is past this.
  Position Passed() const { return passed_; }
  // Where a restarted job would start.
  Position Floor() const;
  bool Awaits(Position position) const { return rounds_.Find(position) != nullptr; }
  size_t unsettled() const { return rounds_.size(); }

 private:
  struct DeliveryState {
    enum State : uint8_t { kReady, kOut, kAcknowledged } state = kReady;
    bool repeat = false;
    bool repeat_before_loan = false;
    uint64_t holder = 0;
  };
  struct Round {
    absl::InlinedVector<DeliveryState, 1> deliveries;
    Amount amount;
    uint32_t unacknowledged;
  };
  struct Lane {
    absl::btree_set<Position> ready;
    Position passed;
  };

  DeliveryState* Find(Position position, uint32_t lane);

  RoundMap<Round> rounds_;
  std::vector<Lane> lanes_;
  Position passed_;
  size_t last_lanes_;  // Those that are no further than that.
  std::vector<Position> settled_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_LEDGER_H_
