#ifndef HEADRACE_SERVER_CHANNEL_ROSTER_H_
#define HEADRACE_SERVER_CHANNEL_ROSTER_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/wire/data_state.h"
#include "server/channel/queued_batch.h"
#include "server/channel/stored.pb.h"

namespace headrace::server {

inline constexpr size_t kMaxProducerIds = 10000;
// How the id of a producer that gave none begins.
inline constexpr absl::string_view kFreshIdPrefix = "auto-";

// What comes with a batch. See v1.PushRequest.Batch.
struct BatchExtras {
  std::string state;
  uint64_t state_index = 0;
  uint32_t round_batches = 0;
};

// A channel's producer ids, how far each has come, and which epochs it has ended. The channel has
// as many places as `producers`, and an epoch ends when that many ids have ended it. Not
// thread-safe.
class Roster {
 public:
  enum class Verdict { kOpen, kEpochEnded, kDataEnded };
  struct Entry {
    stored::Producer record;  // Without its state and note, which are in `source`.
    std::shared_ptr<const Mark::Source> source;
  };

  // `options` must outlive it.
  explicit Roster(const v1::ChannelOptions& options) : options_(options) {}

  // Null for an unknown id. Valid while that producer is attached, or until the next change.
  const stored::Producer* Find(const std::string& id) const;
  const Entry* FindEntry(const std::string& id) const;
  const std::map<std::string, Entry>& entries() const { return entries_; }

  // The id that a producer gets by asking for this one, which may be empty.
  std::string IdFor(const std::string& wanted) const;
  // The record that `id` gets by attaching while `open_epoch` is open. When every place is taken, a
  // new id carries on from a producer that has left, so that it does not end that producer's epochs
  // a second time.
  absl::StatusOr<stored::Producer> Enrol(const std::string& id, uint32_t open_epoch) const;

  void Put(stored::Producer record, uint32_t open_epoch);
  // Fills in all but the batch's sequence, bytes and payload.
  StagedBatch CountBatch(const std::string& id, BatchExtras extras);
  void SetAttached(const std::string& id, bool attached);

  // Of the producers' latest states.
  uint64_t state_bytes() const { return state_bytes_; }

  Verdict Judge(uint32_t open_epoch) const;
  // See v1.Channel.
  uint32_t total_ranks() const { return total_ranks_; }
  // Whether the producers take turns.
  bool fixed() const {
    return options_.producers() > 1 && (options_.order() == v1::ORDER_FIXED || total_ranks_ > 0);
  }
  // Whether that producer is one of those that do.
  bool HasTurns(const stored::Producer& record) const {
    return !record.replaced() && (total_ranks_ == 0 || record.total_ranks() > 0 || record.pinned());
  }
  // Whether it has pushed, and has then gone with no word or over an error.
  bool Failed(const stored::Producer& record) const;

  // The rest is in roster_state.cc.

  // Refuses a state that these producers cannot go on from.
  absl::Status CheckState(const v1::DataState& state) const;
  // See stored.Load.finished.
  std::vector<std::string> FinishedAt(const v1::DataState& state) const;
  // Puts the producers at `progress`, and forgets all others but the `finished`. None may be
  // attached.
  void MoveTo(const Progress& progress, const std::set<std::string>& finished);
  // In words, the batches of a failed producer that nobody can go on from, or "".
  std::string Orphans() const;
  // The absent producers and the lengths.
  void Describe(uint32_t open_epoch, v1::Channel* channel) const;

 private:
  absl::Status CheckMayJoin(const std::string& id, bool has_place) const;
  bool Forgettable(const stored::Producer& record, uint32_t open_epoch) const;
  uint32_t FreeSlot() const;
  // Adds it if it is new.
  Entry& EntryOf(const std::string& id);
  void SetSource(Entry& entry, Mark::Source source);
  std::vector<std::string> Ids() const;

  const v1::ChannelOptions& options_;
  std::map<std::string, Entry> entries_;
  // The same, for what each batch must look up.
  absl::flat_hash_map<absl::string_view, Entry*> by_id_;
  std::set<std::string> attached_;
  // Those that a rewind has made it forget, to be named while their places are empty.
  std::vector<std::string> forgotten_;
  uint32_t total_ranks_ = 0;
  uint64_t state_bytes_ = 0;
};

inline bool IsFreshId(absl::string_view id) { return id.starts_with(kFreshIdPrefix); }

// Such as `"a", "b" and 3 more`.
std::string ListIds(const std::vector<std::string>& ids);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_ROSTER_H_
