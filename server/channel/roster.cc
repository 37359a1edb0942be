#include "server/channel/roster.h"

#include <algorithm>

#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace::server {
namespace {

uint64_t StateBytesOf(const Roster::Entry& entry) {
  return entry.source && entry.source->state ? entry.source->state->size() : 0;
}

}  // namespace

const stored::Producer* Roster::Find(const std::string& id) const {
  const Entry* entry = FindEntry(id);
  return entry == nullptr ? nullptr : &entry->record;
}

const Roster::Entry* Roster::FindEntry(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

Roster::Entry& Roster::EntryOf(const std::string& id) {
  if (const auto found = by_id_.find(id); found != by_id_.end()) return *found->second;
  auto& [kept_id, entry] = *entries_.try_emplace(id).first;
  return *(by_id_[kept_id] = &entry);
}

void Roster::SetSource(Entry& entry, Mark::Source source) {
  state_bytes_ -= StateBytesOf(entry);
  entry.source = std::make_shared<Mark::Source>(std::move(source));
  state_bytes_ += StateBytesOf(entry);
}

std::string Roster::IdFor(const std::string& wanted) const {
  if (!wanted.empty() && !IsFreshId(wanted)) return wanted;
  if (options_.producers() == 1) {
    for (const auto& [id, entry] : entries_) {
      if (entry.record.pinned()) return id;
    }
  }
  // Short enough for a string to hold it in place, as each popped batch has one.
  return wanted.empty() ? absl::StrCat(kFreshIdPrefix, RandomHex(5)) : wanted;
}

absl::StatusOr<stored::Producer> Roster::Enrol(const std::string& id, uint32_t open_epoch) const {
  const stored::Producer* known = Find(id);
  size_t places_taken = 0;
  size_t kept = 0;
  const stored::Producer* departed = nullptr;
  const stored::Producer* feeding = nullptr;
  for (const auto& [other_id, entry] : entries_) {
    const stored::Producer& other = entry.record;
    if (!Forgettable(other, open_epoch)) ++kept;
    if (other.replaced() || &other == known) continue;
    ++places_taken;
    if (other.finished() || other.pinned()) continue;
    if (attached_.contains(other_id)) {
      if (!entry.source->note.empty()) feeding = &other;
      continue;
    }
    // One that comes back displaces only an id that never pushed, and turns are never handed on.
    if (other.pushed() && (known != nullptr || fixed())) continue;
    if (known != nullptr && !IsFreshId(other_id)) continue;
    if (departed == nullptr || other.epoch() < departed->epoch()) departed = &other;
  }
  if (places_taken < options_.producers()) departed = nullptr;

  stored::Producer record;
  if (known != nullptr) {
    record = *known;
    record.set_replaced(false);
    record.set_left_cleanly(false);
    if (known->replaced()) record.clear_slot();
    if (departed != nullptr) record.set_replaces(departed->id());
    if (record.epoch() < open_epoch && !record.finished()) {
      record.set_epoch(open_epoch);
      record.set_accepted_in_epoch(0);
      record.mutable_dealt()->set_in_epoch(0);
      record.clear_repeats();
      record.clear_last_length();
    }
    return record;
  }

  if (kept >= kMaxProducerIds) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the channel has seen ", kMaxProducerIds, " producer ids; reuse them"));
  }
  HEADRACE_RETURN_IF_ERROR(CheckMayJoin(id, places_taken < options_.producers() || departed));
  record.set_id(id);
  record.set_epoch(open_epoch);
  if (departed != nullptr) {
    record.set_replaces(departed->id());
    record.set_epoch(std::max(open_epoch, departed->epoch()));
    if (departed->epoch() == record.epoch()) {
      record.set_repeats(
          std::max(departed->repeats(), Failed(*departed) ? departed->accepted_in_epoch() : 0));
    }
  }
  if (options_.producers() == 1 && IsFreshId(id)) {
    // One that is attached may be on a host that has died.
    const stored::Producer* last = feeding != nullptr ? feeding : departed;
    if (last != nullptr) record.set_predecessor(last->pushed() ? last->id() : last->predecessor());
  }
  record.set_first_epoch(record.epoch());
  return record;
}

void Roster::Put(stored::Producer record, uint32_t open_epoch) {
  if (entries_.size() >= kMaxProducerIds) {
    std::erase_if(entries_, [&](const auto& named) {
      if (!Forgettable(named.second.record, open_epoch)) return false;
      state_bytes_ -= StateBytesOf(named.second);
      by_id_.erase(named.first);
      return true;
    });
  }
  const stored::Producer* known = Find(record.id());
  if (known != nullptr && !known->replaced()) record.set_slot(known->slot());
  if (const auto old = entries_.find(record.replaces()); old != entries_.end()) {
    old->second.record.set_replaced(true);
    if (!record.has_slot()) record.set_slot(old->second.record.slot());
  }
  record.clear_replaces();
  if (!record.has_slot()) record.set_slot(FreeSlot());
  if (!record.has_dealt()) {
    const bool deals = record.total_ranks() > 0;
    const auto on_all_hosts = [&](uint64_t here) {
      return deals ? here / options_.ranks() * record.total_ranks() : here;
    };
    v1::Dealt& dealt = *record.mutable_dealt();
    dealt.set_total(on_all_hosts(record.accepted()));
    dealt.set_in_epoch(on_all_hosts(record.accepted_in_epoch()));
    if (deals) dealt.set_in_round(record.accepted_in_epoch() % options_.ranks());
    record.set_pushed(record.accepted() > 0);
  }
  if (record.total_ranks() > 0) total_ranks_ = record.total_ranks();

  Entry& entry = EntryOf(record.id());
  Mark::Source source = entry.source ? *entry.source : Mark::Source{record.id()};
  if (record.has_note()) source.note = record.note();
  if (record.epoch() != entry.record.epoch()) source.state_index = 0;
  if (record.has_state()) {
    source.state = std::make_shared<std::string>(std::move(*record.mutable_state()));
    source.state_index = record.state_index();
  }
  record.clear_state();
  record.clear_note();
  entry.record = std::move(record);
  SetSource(entry, std::move(source));
}

StagedBatch Roster::CountBatch(const std::string& id, BatchExtras extras) {
  Entry& entry = EntryOf(id);
  auto& [record, source] = entry;
  v1::Dealt& dealt = *record.mutable_dealt();
  // The batches of its round on all daemons, and on this one.
  uint32_t size = 1;
  uint32_t share = 1;
  if (const uint32_t whole = record.total_ranks(); whole > 0) {
    size = extras.round_batches == 0 ? whole : std::min(extras.round_batches, whole);
    share = options_.ranks();
    if (options_.remainder() == v1::REMAINDER_KEEP)
      share = std::min(share, size - std::min(size, record.first_rank()));
  }
  const uint64_t index = dealt.in_epoch() + (record.first_rank() + dealt.in_round()) % size;
  const bool ends_turn = dealt.in_round() + 1 >= share;
  dealt.set_in_round(ends_turn ? 0 : dealt.in_round() + 1);
  if (ends_turn) {
    dealt.set_in_epoch(dealt.in_epoch() + size);
    dealt.set_total(dealt.total() + size);
  }
  record.set_accepted(record.accepted() + 1);
  record.set_accepted_in_epoch(record.accepted_in_epoch() + 1);
  record.set_pushed(true);
  record.mutable_declaration()->clear_replaying();
  if (!source) source = std::make_shared<Mark::Source>(id);
  if (!extras.state.empty()) {
    SetSource(entry, {id, source->note, std::make_shared<std::string>(std::move(extras.state)),
                      record.total_ranks() > 0 ? std::min(extras.state_index, dealt.in_epoch())
                                               : dealt.in_epoch()});
  }
  return {{.source = source, .index = index, .repeat = index < record.repeats()},
          record.slot(),
          ends_turn,
          dealt.in_epoch(),
          dealt.total()};
}

void Roster::SetAttached(const std::string& id, bool attached) {
  if (!attached) return void(attached_.erase(id));
  attached_.insert(id);
  stored::Producer& record = entries_.at(id).record;
  if (record.replaced()) record.set_slot(FreeSlot());
  record.set_replaced(false);
}

Roster::Verdict Roster::Judge(uint32_t open_epoch) const {
  uint32_t finished = 0;
  uint32_t votes = 0;
  bool ended_explicitly = false;
  for (const auto& [id, entry] : entries_) {
    const stored::Producer& record = entry.record;
    if (record.first_epoch() > open_epoch) continue;
    const bool moved_on = record.epoch() > open_epoch;
    if (record.finished()) ++finished;
    if (record.finished() || moved_on) ++votes;
    ended_explicitly |= moved_on;
  }
  if (votes >= options_.producers() && ended_explicitly) return Verdict::kEpochEnded;
  return finished >= options_.producers() ? Verdict::kDataEnded : Verdict::kOpen;
}

bool Roster::Failed(const stored::Producer& record) const {
  return record.pushed() && !record.finished() && !record.left_cleanly() &&
         !attached_.contains(record.id());
}

absl::Status Roster::CheckMayJoin(const std::string& id, bool has_place) const {
  if (!options_.weights().empty() && WeightOf(options_, id) == 0) {
    std::vector<std::string> named;
    for (const v1::Weight& each : options_.weights()) named.push_back(each.producer_id());
    return InvalidArgument("its weights name the producers ", ListIds(named), ", and not ",
                           Quote(id), "; give one of those as producer_id");
  }
  const bool by_id = options_.order() == v1::ORDER_FIXED && options_.producers() > 1;
  if (by_id && IsFreshId(id)) {
    return InvalidArgument("its producers take turns by id, so each needs a producer_id");
  }
  if (has_place) return absl::OkStatus();
  const auto pinned = [](const auto& named) { return named.second.record.pinned(); };
  const bool loaded = std::ranges::any_of(entries_, pinned);
  if (!loaded && !by_id) return absl::OkStatus();
  return FailedPrecondition(
      loaded ? "a trainer has loaded a state, and the producers are " : "its turns are taken by ",
      ListIds(Ids()), ". With producers=", options_.producers(), " there is no place for ",
      Quote(id), "; restart a producer under its own id");
}

bool Roster::Forgettable(const stored::Producer& record, uint32_t open_epoch) const {
  return record.replaced() && record.epoch() <= open_epoch && !attached_.contains(record.id());
}

uint32_t Roster::FreeSlot() const {
  std::vector<bool> used(entries_.size() + 1);
  for (const auto& [id, entry] : entries_) {
    if (!entry.record.replaced() && entry.record.slot() < used.size())
      used[entry.record.slot()] = true;
  }
  return std::find(used.begin(), used.end(), false) - used.begin();
}

std::vector<std::string> Roster::Ids() const {
  std::vector<std::string> ids;
  for (const auto& [id, entry] : entries_) {
    if (!entry.record.replaced()) ids.push_back(id);
  }
  return ids;
}

std::string ListIds(const std::vector<std::string>& ids) {
  constexpr size_t kMaxListed = 8;
  std::string text = ids.empty() ? "none" : "";
  for (size_t i = 0; i < std::min(ids.size(), kMaxListed); ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : "", Quote(ids[i]));
  }
  if (ids.size() > kMaxListed) absl::StrAppend(&text, " and ", ids.size() - kMaxListed, " more");
  return text;
}

}  // namespace headrace::server
