// What a Roster has to do with a trainer's state.

#include <algorithm>

#include "core/base/names.h"
#include "core/base/status.h"
#include "server/channel/options.h"
#include "server/channel/roster.h"

namespace headrace::server {
namespace {

// 0 for a producer that the state does not list.
uint64_t CountOf(const v1::DataState& state, const std::string& id) {
  const auto& ids = state.producer_ids();
  const auto found = std::lower_bound(ids.begin(), ids.end(), id);
  return found != ids.end() && *found == id ? state.counts(found - ids.begin()) : 0;
}

// The batches that a producer is known to have in an epoch.
std::optional<uint64_t> LengthOf(const stored::Producer& record, uint32_t epoch) {
  const v1::Declaration& declared = record.declaration();
  if (declared.has_epochs() && epoch >= declared.epochs()) return 0;
  if (record.finished() && epoch >= record.epoch())
    return epoch == record.epoch() ? record.dealt().in_epoch() : 0;
  if (record.has_last_length() && epoch + 1 == record.epoch()) return record.last_length();
  return declared.has_length() ? std::optional(declared.length()) : std::nullopt;
}

// Its last epoch has ended, or has never begun, at the start of this one.
std::optional<uint32_t> EndOf(const stored::Producer& record) {
  if (record.finished()) return record.epoch();
  const v1::Declaration& declared = record.declaration();
  return declared.has_epochs() ? std::optional(declared.epochs()) : std::nullopt;
}

}  // namespace

absl::Status Roster::CheckState(const v1::DataState& state) const {
  const std::vector<std::string> saved(state.producer_ids().begin(), state.producer_ids().end());
  std::vector<std::string> present = Ids();
  for (const v1::Weight& each : options_.weights()) {
    if (Find(each.producer_id()) == nullptr) present.push_back(each.producer_id());
  }
  std::set<std::string> all(saved.begin(), saved.end());
  for (const std::string& id : present) {
    // The only producer takes the state's place, unless it has an id of its own.
    if (options_.producers() > 1 || !IsFreshId(id)) all.insert(id);
  }
  if (state.producers() != options_.producers() ||
      (!saved.empty() && all.size() > options_.producers())) {
    return InvalidArgument(
        "the state has other producers. It has producers=", state.producers(), " with the ids ",
        ListIds(saved), "; the channel has producers=", options_.producers(), " with the ids ",
        ListIds(present), ". Resume with the same producers, under the same ids");
  }

  uint32_t ends_known = 0;
  uint32_t end = 0;
  for (const auto& [id, entry] : entries_) {
    if (entry.record.replaced()) continue;
    const uint64_t count = CountOf(state, all.contains(id) || saved.empty() ? id : saved.front());
    if (const auto length = LengthOf(entry.record, state.epoch()); length && count > *length) {
      return InvalidArgument("the state is past the end: it has read ", count,
                             " batches of producer ", Quote(id), " in epoch ", state.epoch(),
                             ", which has ", *length);
    }
    ends_known += EndOf(entry.record).has_value();
    end = std::max(end, EndOf(entry.record).value_or(0));
  }
  if (ends_known < options_.producers()) end = kMaxEpoch - 1;
  if (state.epoch() <= std::max(end, options_.start_epoch())) return absl::OkStatus();
  return InvalidArgument("the state is past the end: it is in epoch ", state.epoch(),
                         ", and the producers' data ends with epoch ", end, " or before it");
}

std::vector<std::string> Roster::FinishedAt(const v1::DataState& state) const {
  std::vector<std::string> finished;
  for (const auto& [id, entry] : entries_) {
    const stored::Producer& record = entry.record;
    if (!record.finished() || attached_.contains(id)) continue;
    const bool in_last_epoch =
        record.epoch() <= state.epoch() ||
        (record.epoch() == state.epoch() + 1 && record.dealt().in_epoch() == 0);
    const bool same_source =
        state.producer_ids().empty() || options_.producers() > 1 || state.producer_ids(0) == id;
    if (in_last_epoch && same_source && LengthOf(record, state.epoch()) == CountOf(state, id))
      finished.push_back(id);
  }
  return finished;
}

void Roster::MoveTo(const Progress& progress, const std::set<std::string>& finished) {
  forgotten_ = Ids();
  const std::map<std::string, Entry> old = std::exchange(entries_, {});
  by_id_.clear();
  state_bytes_ = 0;
  total_ranks_ = 0;
  const uint32_t epoch = progress.position.epoch;
  const auto put = [&](const std::string& id, std::optional<uint32_t> slot, const Mark& mark) {
    const auto found = old.find(id);
    const stored::Producer& was =
        found != old.end() ? found->second.record : stored::Producer::default_instance();
    stored::Producer record;
    record.set_id(id);
    record.set_token(was.token());
    record.set_pinned(true);
    if (slot) record.set_slot(*slot);
    record.set_first_epoch(epoch);
    record.set_finished(finished.contains(id));
    record.set_follows(record.finished() && was.follows());
    const bool ended = mark.ended || (record.finished() && was.epoch() > epoch);
    record.set_epoch(epoch + ended);
    if (ended) record.set_last_length(mark.count);
    record.set_accepted(mark.total);
    record.set_accepted_in_epoch(ended ? 0 : mark.count);
    record.mutable_dealt()->set_total(mark.total);
    record.mutable_dealt()->set_in_epoch(record.accepted_in_epoch());
    if (was.has_declaration()) *record.mutable_declaration() = was.declaration();
    if (was.has_declaration()) record.mutable_declaration()->clear_replaying();
    Mark::Source source = mark.source ? *mark.source : Mark::Source{id};
    if (ended) source.state_index = 0;
    Put(std::move(record), epoch);
    SetSource(EntryOf(id), std::move(source));
  };
  progress.marks.ForEach(
      [&](uint32_t slot, const Mark& mark) { put(mark.source->id, slot, mark); });
  for (const std::string& id : finished) {
    if (Find(id) == nullptr) put(id, std::nullopt, {});
  }
}

std::string Roster::Orphans() const {
  for (const auto& [id, entry] : entries_) {
    const stored::Producer& record = entry.record;
    if (!Failed(record) || (!record.replaced() && (record.pinned() || !IsFreshId(id)))) continue;
    const auto could_take_over = [&](const auto& other) {
      return other.first == id || (IsFreshId(other.first) && !other.second.record.pushed());
    };
    const bool fed = options_.producers() == 1 && !entry.source->note.empty();
    if (fed && std::ranges::all_of(entries_, could_take_over)) continue;
    return absl::StrCat("it has the leftovers of an earlier producer, ", Quote(id),
                        ", which failed after ", record.accepted(), " batches and ",
                        IsFreshId(id) ? "had no producer_id to be resumed under"
                                      : "was replaced by one with another producer_id");
  }
  return "";
}

void Roster::Describe(uint32_t open_epoch, v1::Channel* channel) const {
  constexpr int kMaxAbsent = 16;
  const auto name = [&](const std::string& id) {
    if (channel->absent_producers_size() < kMaxAbsent) channel->add_absent_producers(id);
  };
  uint32_t places = 0;
  uint32_t heard = 0;
  uint32_t declared = 0;
  uint64_t batches = 0;
  for (const auto& [id, entry] : entries_) {
    const stored::Producer& record = entry.record;
    if (record.replaced()) continue;
    ++places;
    if (!record.finished() && record.epoch() <= open_epoch && !attached_.contains(id)) name(id);
    heard += record.has_declaration() || record.finished();
    if (!record.declaration().has_length()) continue;
    const uint64_t length = record.declaration().length();
    if (total_ranks_ == 0) {
      batches += length;
    } else if (const uint64_t left = length % total_ranks_;
               options_.remainder() != v1::REMAINDER_KEEP) {
      const bool padded = left > 0 && options_.remainder() == v1::REMAINDER_PAD;
      batches += (length / total_ranks_ + padded) * options_.ranks();
    } else if (options_.producers() == 1) {
      batches += length / total_ranks_ * options_.ranks() +
                 std::min<uint64_t>(options_.ranks(),
                                    left - std::min<uint64_t>(left, record.first_rank()));
    } else {
      continue;
    }
    ++declared;
  }
  if (places < options_.producers()) {
    for (const v1::Weight& each : options_.weights()) {
      if (Find(each.producer_id()) == nullptr) name(each.producer_id());
    }
    for (const std::string& id : forgotten_) {
      if (options_.weights().empty() && Find(id) == nullptr) name(id);
    }
  }
  channel->set_lengths_heard(heard >= options_.producers());
  if (declared == options_.producers() && places == declared) channel->set_epoch_batches(batches);
}

}  // namespace headrace::server
