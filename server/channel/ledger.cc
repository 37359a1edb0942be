#include "server/channel/ledger.h"

#include <algorithm>

namespace headrace::server {

void Ledger::AddRound(Position position, uint32_t lanes, Amount amount) {
  Round& round = rounds_.Append(position);
  round.deliveries.resize(lanes);
  round.amount = amount;
  round.unacknowledged = lanes;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    if (position < lanes_[lane].passed) {
      Acknowledge(position, lane);
    } else {
      lanes_[lane].ready.insert(lanes_[lane].ready.end(), position);
    }
  }
}

std::optional<Position> Ledger::FirstReady(uint32_t lane) const {
  if (lanes_[lane].ready.empty()) return std::nullopt;
  return *lanes_[lane].ready.begin();
}

std::optional<Ledger::Loan> Ledger::Lend(Position position, uint32_t lane, uint64_t holder) {
  if (lanes_[lane].ready.erase(position) == 0) return std::nullopt;
  Round& round = *rounds_.Find(position);
  DeliveryState& delivery = round.deliveries[lane];
  delivery.state = DeliveryState::kOut;
  delivery.holder = holder;
  delivery.repeat_before_loan = std::exchange(delivery.repeat, true);
  return Loan{round.amount, delivery.repeat_before_loan};
}

void Ledger::Return(Position position, uint32_t lane, bool seen) {
  DeliveryState* delivery = Find(position, lane);
  if (delivery == nullptr) return;
  delivery->state = DeliveryState::kReady;
  if (!seen) delivery->repeat = delivery->repeat_before_loan;
  lanes_[lane].ready.insert(position);
}

void Ledger::Unsee(uint32_t lane, uint64_t holder) {
  for (const Position position : lanes_[lane].ready) {
    DeliveryState& delivery = *Find(position, lane);
    if (delivery.holder == holder) delivery.repeat = delivery.repeat_before_loan;
  }
}

void Ledger::Acknowledge(Position position, uint32_t lane) {
  Round* const round = rounds_.Find(position);
  if (round == nullptr) return;
  round->deliveries[lane].state = DeliveryState::kAcknowledged;
  Pass(lane, position.NextRound());
  if (--round->unacknowledged == 0) Settle(position);
}

void Ledger::Pass(uint32_t lane, Position position) {
  if (position <= lanes_[lane].passed) return;
  if (std::exchange(lanes_[lane].passed, position) != passed_ || --last_lanes_ > 0) return;
  passed_ = std::ranges::min_element(lanes_, {}, &Lane::passed)->passed;
  last_lanes_ = std::ranges::count(lanes_, passed_, &Lane::passed);
}

void Ledger::Skip(uint32_t lane, Position from, Position to) {
  auto& ready = lanes_[lane].ready;
  for (auto next = ready.lower_bound(from); next != ready.end() && *next < to;
       next = ready.lower_bound(from)) {
    const Position position = *next;
    ready.erase(next);
    Acknowledge(position, lane);
  }
  Pass(lane, to);
}

void Ledger::Reopen(uint32_t lane) {
  last_lanes_ += std::exchange(lanes_[lane].passed, passed_) != passed_;
  rounds_.ForEach([&](Position position, Round& round) {
    if (lane >= round.deliveries.size() ||
        round.deliveries[lane].state != DeliveryState::kAcknowledged)
      return;
    round.deliveries[lane].state = DeliveryState::kReady;
    round.deliveries[lane].holder = 0;
    ++round.unacknowledged;
    lanes_[lane].ready.insert(position);
  });
}

void Ledger::Settle(Position position) {
  if (!Awaits(position)) return;
  rounds_.Erase(position);
  for (uint32_t lane = 0; lane < lanes_.size(); ++lane) {
    lanes_[lane].ready.erase(position);
    Pass(lane, position.NextRound());
  }
  settled_.push_back(position);
}

void Ledger::SettleAll() {
  while (!rounds_.empty()) Settle(rounds_.first());
}

Position Ledger::NextFor(uint32_t lane) const {
  return std::min(lanes_[lane].passed, FirstReady(lane).value_or(lanes_[lane].passed));
}

Position Ledger::Floor() const {
  return rounds_.empty() ? Passed() : std::min(Passed(), rounds_.first());
}

Ledger::DeliveryState* Ledger::Find(Position position, uint32_t lane) {
  Round* const round = rounds_.Find(position);
  return round == nullptr ? nullptr : &round->deliveries[lane];
}

}  // namespace headrace::server
