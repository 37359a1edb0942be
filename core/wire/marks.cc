#include "core/wire/marks.h"

#include <bit>

namespace headrace {
namespace {

// Returns the size of its text.
int64_t Describe(const Mark& from, const Mark& to, v1::MarkChange& change) {
  change.set_gone(!to.source);
  if (!to.source) return 0;
  change.set_count(to.count);
  change.set_total(to.total);
  change.set_turns(to.turns);
  change.set_ended(to.ended);
  change.set_state_index(to.source->state_index);
  if (from.source == to.source) return 0;
  const Mark::Source none;
  const Mark::Source& was = from.source ? *from.source : none;
  if (was.id != to.source->id) change.set_producer_id(to.source->id);
  if (was.note != to.source->note) change.set_note(to.source->note);
  if (was.state != to.source->state) change.set_state(to.source->state ? *to.source->state : "");
  return std::ssize(change.producer_id()) + std::ssize(change.note()) + std::ssize(change.state());
}

}  // namespace

const Mark* Marks::Find(uint32_t slot) const {
  if (slot == latest_slot_) return latest_.source ? &latest_ : nullptr;
  const uint64_t number = slot + uint64_t{1};
  const Node* node = root_.get();
  for (uint64_t bit = std::bit_floor(number) / 2; bit > 0 && node != nullptr; bit /= 2) {
    node = node->children[(number & bit) != 0].get();
  }
  return node != nullptr && node->mark.source ? &node->mark : nullptr;
}

void Marks::Set(uint32_t slot, Mark mark) {
  if (slot != latest_slot_) root_ = Whole();
  latest_slot_ = slot;
  latest_ = std::move(mark);
}

std::shared_ptr<const Marks::Node> Marks::Whole() const {
  std::shared_ptr<const Node> root = root_;
  if (!latest_slot_) return root;
  const uint64_t number = *latest_slot_ + uint64_t{1};
  std::shared_ptr<const Node>* link = &root;
  for (uint64_t bit = std::bit_floor(number) / 2;; bit /= 2) {
    auto copy = *link ? std::make_shared<Node>(**link) : std::make_shared<Node>();
    Node& node = *copy;
    *link = std::move(copy);
    if (bit == 0) {
      node.mark = latest_;
      return root;
    }
    link = &node.children[(number & bit) != 0];
  }
}

void Marks::ForEach(absl::FunctionRef<void(uint32_t, const Mark&)> visit) const {
  Compare(nullptr, Whole().get(), 1,
          [&](uint32_t slot, const Mark&, const Mark&) { visit(slot, *Find(slot)); });
}

Marks Marks::Restarted() const {
  Marks next;
  ForEach([&](uint32_t slot, const Mark& mark) {
    const auto source = std::make_shared<Mark::Source>(*mark.source);
    source->state_index = 0;
    next.Set(slot, {.source = source, .total = mark.total});
  });
  return next;
}

bool Marks::CatchUp(const Marks& goal, Changes& changes, int64_t& budget) {
  const int first = changes.size();
  bool whole = true;
  const auto note = [&](uint32_t slot, const Mark& from, const Mark& to) {
    whole = budget > 0;
    if (!whole) return;
    v1::MarkChange& change = *changes.Add();
    change.set_slot(slot);
    constexpr int64_t kNumbersBytes = 64;
    budget -= kNumbersBytes + Describe(from, to, change);
  };
  // The trees lack the latest marks, and adding those would take allocations.
  Compare(root_.get(), goal.root_.get(), 1, [&](uint32_t slot, const Mark& from, const Mark& to) {
    if (slot != latest_slot_ && slot != goal.latest_slot_) note(slot, from, to);
  });
  const Mark none;
  const auto compare_at = [&](uint32_t slot) {
    const Mark *from = Find(slot), *to = goal.Find(slot);
    if (from == nullptr) from = &none;
    if (to == nullptr) to = &none;
    if (*from != *to) note(slot, *from, *to);
  };
  if (latest_slot_) compare_at(*latest_slot_);
  if (goal.latest_slot_ && goal.latest_slot_ != latest_slot_) compare_at(*goal.latest_slot_);
  if (whole) *this = goal;
  for (int i = first; !whole && i < changes.size(); ++i) {
    const Mark* mark = goal.Find(changes[i].slot());
    Set(changes[i].slot(), mark != nullptr ? *mark : Mark());
  }
  return whole;
}

void Marks::Apply(const v1::MarkChange& change) {
  if (change.gone()) return Set(change.slot(), {});
  const Mark* old = Find(change.slot());
  std::shared_ptr<const Mark::Source> source = old != nullptr ? old->source : nullptr;
  if (!source || change.has_producer_id() || change.has_note() || change.has_state() ||
      change.state_index() != source->state_index) {
    Mark::Source changed = source ? *source : Mark::Source();
    if (change.has_producer_id()) changed.id = change.producer_id();
    if (change.has_note()) changed.note = change.note();
    if (change.has_state()) {
      changed.state =
          change.state().empty() ? nullptr : std::make_shared<std::string>(change.state());
    }
    changed.state_index = change.state_index();
    source = std::make_shared<Mark::Source>(std::move(changed));
  }
  Set(change.slot(),
      {std::move(source), change.count(), change.total(), change.turns(), change.ended()});
}

void Marks::Compare(const Node* from, const Node* to, uint64_t number, Visitor visit) {
  if (from == to) return;
  const Node none;
  const Node& was = from != nullptr ? *from : none;
  const Node& is = to != nullptr ? *to : none;
  if (was.mark != is.mark) visit(number - 1, was.mark, is.mark);
  for (const int side : {0, 1}) {
    Compare(was.children[side].get(), is.children[side].get(), 2 * number + side, visit);
  }
}

}  // namespace headrace
