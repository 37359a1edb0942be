#ifndef HEADRACE_CORE_WIRE_POSITION_H_
#define HEADRACE_CORE_WIRE_POSITION_H_

#include <compare>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "headrace/v1/channel.pb.h"

namespace headrace {

// A place in a channel's data. With one rank, a round is one batch.
struct Position {
  uint32_t epoch = 0;
  uint64_t round = 0;  // The number of rounds before this one in the epoch.

  friend auto operator<=>(const Position&, const Position&) = default;

  Position NextRound() const { return {epoch, round + 1}; }
  Position NextEpoch() const { return {epoch + 1, 0}; }
  std::string ToString() const { return absl::StrCat("epoch ", epoch, ", round ", round); }

  static Position From(const v1::Position& message) { return {message.epoch(), message.round()}; }
  void CopyTo(v1::Position* message) const {
    message->set_epoch(epoch);
    message->set_round(round);
  }
};

}  // namespace headrace

#endif  // HEADRACE_CORE_WIRE_POSITION_H_
