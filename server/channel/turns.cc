#include "server/channel/turns.h"

#include <algorithm>
#include <tuple>

namespace headrace::server {
namespace {

double DueTime(const Turns::Taker& taker) {
  return (static_cast<double>(taker.turns) + 0.5) / taker.weight;
}

bool Later(const Turns::Taker& a, const Turns::Taker& b) {
  return std::forward_as_tuple(DueTime(a), a.id) > std::forward_as_tuple(DueTime(b), b.id);
}

}  // namespace

void Turns::Arrange(std::vector<Taker> takers) {
  takers_ = std::move(takers);
  std::ranges::make_heap(takers_, Later);
  double sum = 0;
  for (const Taker& taker : takers_) sum += taker.weight;
  for (const Taker& taker : takers_) Touch(taker.slot).part = taker.weight / sum;
  rearranged_ = true;
}

void Turns::PassOver() {
  std::ranges::pop_heap(takers_, Later);
  takers_.pop_back();
}

void Turns::Stage(StagedBatch staged) {
  Backlog& backlog = Touch(staged.slot);
  backlog.amount += {1, staged.batch.bytes};
  staged_ += {1, staged.batch.bytes};
  backlog.batches.push_back(std::move(staged));
}

std::optional<StagedBatch> Turns::TakeDue() {
  Backlog& backlog = Touch(due()->slot);
  if (backlog.batches.empty()) return std::nullopt;
  StagedBatch staged = std::move(backlog.batches.front());
  backlog.batches.pop_front();
  backlog.amount -= {1, staged.batch.bytes};
  staged_ -= {1, staged.batch.bytes};
  if (staged.ends_turn) {
    std::ranges::pop_heap(takers_, Later);
    ++takers_.back().turns;
    std::ranges::push_heap(takers_, Later);
  }
  return staged;
}

std::vector<StagedBatch> Turns::TakeAll() {
  std::vector<StagedBatch> all;
  ForEach([&](StagedBatch& staged) { all.push_back(std::move(staged)); });
  *this = {};
  return all;
}

bool Turns::FarAhead(uint32_t slot, Amount capacity) const {
  const auto found = backlogs_.find(slot);
  if (found == backlogs_.end()) return false;
  const Backlog& backlog = found->second;
  const auto over = [&](uint64_t has, uint64_t all) {
    return static_cast<double>(has) > static_cast<double>(all) * backlog.part / 2;
  };
  return over(backlog.amount.batches, capacity.batches) ||
         over(backlog.amount.bytes, capacity.bytes);
}

bool Turns::TakeChanged(absl::FunctionRef<void(uint32_t)> visit) {
  for (const uint32_t slot : changed_) {
    backlogs_[slot].changed = false;
    if (!rearranged_) visit(slot);
  }
  changed_.clear();
  return !std::exchange(rearranged_, false);
}

Turns::Backlog& Turns::Touch(uint32_t slot) {
  Backlog& backlog = backlogs_[slot];
  if (!std::exchange(backlog.changed, true)) changed_.push_back(slot);
  return backlog;
}

void Turns::ForEach(absl::FunctionRef<void(StagedBatch&)> visit) {
  for (auto& [slot, backlog] : backlogs_) std::ranges::for_each(backlog.batches, visit);
}

void Turns::ForEach(absl::FunctionRef<void(const StagedBatch&)> visit) const {
  for (const auto& [slot, backlog] : backlogs_) std::ranges::for_each(backlog.batches, visit);
}

}  // namespace headrace::server
