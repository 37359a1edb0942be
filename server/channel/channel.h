#ifndef HEADRACE_SERVER_CHANNEL_CHANNEL_H_
#define HEADRACE_SERVER_CHANNEL_CHANNEL_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "server/channel/admission.h"
#include "server/channel/ballot.h"
#include "server/channel/log.h"
#include "server/channel/member.h"
#include "server/channel/overhead.h"
#include "server/channel/payload.h"
#include "server/channel/queue.h"
#include "server/channel/wait_meter.h"

namespace headrace::server {

inline constexpr size_t kMaxClientsPerChannel = 2048;
// What a channel that sizes itself has room for: one round that is trained on, three that are
// prefetched, and two on their way.
inline constexpr uint64_t kRoundsOfRoom = 6;

// Runs a function on a thread of its own, which nobody joins. False if there can be none now.
using Spawn = std::function<bool(std::function<void()>)>;

// Joins a queue to its room, arena, log and attached clients, under one mutex, which is not held
// across a call to the disk once anybody else has the channel. Lock order: Registry, Channel, then
// Arena or Tickets.
//
// The registry, the sessions and the log's writer share its ownership, and any of their threads may
// take the mutex. A member must remove itself before it is destroyed.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  // What a durable channel needs.
  struct Storage {
    std::filesystem::path folder;
    Spawn spawn;
  };
  // What it takes of the daemon.
  struct Usage {
    uint64_t reserved_bytes = 0;
    bool finished = false;
    bool abandoned = false;
    std::optional<Time> idle_since;  // While it has no client.
    uint64_t state_bytes = 0;        // The headroom that it keeps, even when finished.
  };

  // These two wait for a durable channel's disk. See stored.Origin for `earlier_ranks`.
  static absl::StatusOr<std::shared_ptr<Channel>> Create(std::string name,
                                                         const v1::ChannelOptions& options,
                                                         Storage storage, Headroom& headroom,
                                                         uint32_t earlier_ranks);
  // Null if its creation had never completed.
  static absl::StatusOr<std::shared_ptr<Channel>> Recover(std::string name, Storage storage,
                                                          Headroom& headroom,
                                                          uint64_t memory_limit_bytes);

  const std::string& name() const { return name_; }
  const std::string& incarnation_id() const { return incarnation_id_; }
  const v1::ChannelOptions& options() const { return options_; }

  Mutex mutex;

  Queue& queue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return *queue_; }
  Log& log() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return log_; }
  Admission& admission() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return admission_; }
  Ballot& ballot() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return ballot_; }
  // As it is now; the options have what it began with.
  Amount capacity() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return admission_.capacity(); }
  // Only for members: a finished channel that has none has no arena.
  const std::shared_ptr<Arena>& arena() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return arena_; }
  uint32_t arena_id() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return arena_id_; }
  absl::StatusOr<Group*> FindGroup(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Call before any stream attaches.
  void set_observer(BatchObserver observer) { observer_ = std::move(observer); }

  // Comes before Add(). Fails if the channel is closed or has too many clients.
  absl::Status Admit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Add(Member& member) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Remove(Member& member) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // After so long with no client, it gives back the memory that its batches do not take.
  Usage ReviewUsage(Duration abandon_after) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // What it reserves while it has clients and work left, or else 0. It needs no mutex, for which a
  // busy channel's streams would keep a caller waiting.
  uint64_t busy_bytes() const { return busy_bytes_; }
  // Starts that time anew.
  void Touch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { last_client_ = Clock::now(); }
  // A copy, so that members can be ended on the way.
  std::vector<Member*> members() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return members_; }
  void CountRedelivery() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { ++redelivered_; }
  // See v1.Delivery.dropped_batches. It is not 0 more than once.
  uint64_t TakeDropToTell(uint32_t ended_epoch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void NoteDetach(std::string note) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    last_detach_ = std::move(note);
  }

  // Whether Registry::Grow() should come before a batch of this size.
  bool WantsToGrow(uint64_t batch_bytes) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  absl::Status Grow(uint64_t capacity_bytes, uint64_t batch_bytes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Opens a fresh arena if unreleased ranges leave no room in this one.
  absl::StatusOr<std::shared_ptr<Block>> Allocate(size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Whether what it keeps beside its batches' data has reached its bound, and consumers can free
  // some without a batch from the producer in this slot.
  bool Crowded(uint32_t slot) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // RESOURCE_EXHAUSTED if that is well past its bound, as consumers would free none.
  absl::Status CheckOverhead() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return overhead_.Check();
  }
  // Whether the next batch cannot enter until a consumer that holds so much acknowledges.
  bool FullBecauseOf(Amount held) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return queue_->FullBecauseOf(held, admission_.first_in_line().value_or(1), capacity());
  }

  // These also give the change to the log, if there is one.
  absl::Status Accept(const std::string& producer_id, Payload payload, BatchExtras extras)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  absl::Status PutProducer(stored::Producer record) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  absl::Status Abort(const std::string& reason) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Moves the channel to a state. Unless it is there already, that ends its producers' streams.
  absl::Status Load(stored::Load load) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Counts those of them that may not have heard yet. The consumers hear only afterwards, so that a
  // producer's next call after a load is the one that fails.
  void CountUnaware(int change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { unaware_ += change; }
  bool has_unaware() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return unaware_ > 0; }

  // Follows through on any change: frees batches, grants room and wakes members.
  //
  // Given the member that has moved batches or credit, it looks only at those whom that concerns,
  // so the time for a batch does not grow with the clients. Otherwise it looks at all.
  void Settle(Member* actor = nullptr) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Grants no more room.
  void BeginDrain() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { draining_ = true; }
  // Ends every stream with `status`, and refuses new ones. The log gets no further change.
  void Close(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Gives up the log, whose folder is about to be deleted. Nothing can be loaded any more.
  void Disown() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Starts the log's writer if there are steps, as one may not have got a thread before.
  void WakeWriter() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Whether the log's writer has nothing left to do by then. It lets go of the mutex meanwhile.
  bool AwaitWriter(Time deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // DATA_LOSS if a rollback could not read the log, whose files are then left alone.
  absl::Status damage() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return absl::IsDataLoss(closed_) ? closed_ : absl::OkStatus();
  }
  bool disowned() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) { return disowned_; }

  v1::Channel Describe() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

 private:
  // What concerns every member, and seldom changes.
  struct Outlook {
    Supply supply;
    uint32_t arena_id = 0;
    bool open = false;
    bool exhausted = false;
    bool has_unaware = false;
    bool may_deadlock = false;
    friend bool operator==(const Outlook&, const Outlook&) = default;
  };

  Channel(std::string name, std::string incarnation_id, const v1::ChannelOptions& options,
          Headroom& headroom, uint32_t earlier_ranks);

  // Settle(), for a change that concerns all only if it shows in the outlook. `actor` may be null.
  void FollowThrough(Member* actor) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void WakeMembers(Member* actor) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Review(Member& member, bool acting) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void CountWaiting(Member& member, bool waiting) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Whether consumers will free nothing until they get more.
  bool Starving() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // What is stored, and the places that no credit may promise, as their headers would not fit.
  Amount Occupied() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  absl::Status OpenArena() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // These, Create() and Recover() are in channel_log.cc.
  absl::Status Restore(const std::filesystem::path& folder,
                       const std::vector<LogFiles::Segment>& segments)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Checkpoint() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  absl::Status Record(stored::Event event, const Payload* payload = nullptr)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Sweep() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void RunWriter();
  void WriteSteps() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void RollBack(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  const std::string name_;
  const std::string incarnation_id_;
  const v1::ChannelOptions options_;
  const std::shared_ptr<Headroom> headroom_;
  BatchObserver observer_;
  Spawn spawn_;
  std::unique_ptr<LogFiles> files_;  // Only the writer uses them.
  CondVar writer_changed_;

  std::atomic<uint64_t> busy_bytes_ = 0;
  Overhead overhead_ ABSL_GUARDED_BY(mutex);           // It outlives the queue's batches.
  std::optional<Queue> queue_ ABSL_GUARDED_BY(mutex);  // Never empty; a rollback replaces it.
  Admission admission_ ABSL_GUARDED_BY(mutex);
  Ballot ballot_ ABSL_GUARDED_BY(mutex);
  std::shared_ptr<Arena> arena_ ABSL_GUARDED_BY(mutex);
  uint32_t arena_id_ ABSL_GUARDED_BY(mutex) = 0;
  uint64_t grown_for_bytes_ ABSL_GUARDED_BY(mutex) = 0;
  Log log_ ABSL_GUARDED_BY(mutex);
  bool has_writer_ ABSL_GUARDED_BY(mutex) = false;
  std::optional<Time> writing_since_ ABSL_GUARDED_BY(mutex);
  Time last_client_ ABSL_GUARDED_BY(mutex) = Clock::now();
  bool abandoned_ ABSL_GUARDED_BY(mutex) = false;
  std::vector<Member*> members_ ABSL_GUARDED_BY(mutex);
  Chain<Member, &Member::watch_link_> watchful_ ABSL_GUARDED_BY(mutex);
  // No member's HeldWhileWaiting() is more.
  Amount most_held_ ABSL_GUARDED_BY(mutex);
  // As all members last saw it. Empty if all are to be looked at, as once one has come or gone.
  std::optional<Outlook> outlook_ ABSL_GUARDED_BY(mutex);
  absl::Status closed_ ABSL_GUARDED_BY(mutex);
  bool draining_ ABSL_GUARDED_BY(mutex) = false;
  bool disowned_ ABSL_GUARDED_BY(mutex) = false;
  int unaware_ ABSL_GUARDED_BY(mutex) = 0;
  bool drop_logged_ ABSL_GUARDED_BY(mutex) = false;
  bool drop_told_ ABSL_GUARDED_BY(mutex) = false;
  WaitMeter blocked_ ABSL_GUARDED_BY(mutex);
  WaitMeter starved_ ABSL_GUARDED_BY(mutex);
  bool pushed_ ABSL_GUARDED_BY(mutex) = false;  // Since it was last settled.
  std::optional<Time> last_push_ ABSL_GUARDED_BY(mutex);
  std::string last_detach_ ABSL_GUARDED_BY(mutex);
  uint64_t redelivered_ ABSL_GUARDED_BY(mutex) = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_CHANNEL_H_
