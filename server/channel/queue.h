#ifndef HEADRACE_SERVER_CHANNEL_QUEUE_H_
#define HEADRACE_SERVER_CHANNEL_QUEUE_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/wire/data_state.h"
#include "server/channel/group.h"
#include "server/channel/roster.h"
#include "server/channel/round_map.h"
#include "server/channel/stored.pb.h"
#include "server/channel/turns.h"

namespace headrace::server {

// A channel's batches, epochs and groups, as a plain state machine: it has no
// threads, sockets or clock. Admission bounds what enters it. Not thread-safe.
class Queue {
 public:
  // What REMAINDER_DROP has discarded of one epoch.
  struct Drop {
    uint32_t epoch = 0;
    uint64_t batches = 0;
  };

  // `options` must be complete. See stored.Origin for the other.
  explicit Queue(const v1::ChannelOptions& options, uint32_t earlier_ranks = 0);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // Whether a producer may push now. False while its epoch has not opened, and
  // an error if it never will be able to.
  absl::StatusOr<bool> MayPush(const std::string& producer_id) const;
  // Whether producers can still attach, and if not, why.
  bool open() const { return !ended_ && !AllStopped(); }
  absl::Status CheckOpen() const;

  // MayPush() must be true.
  void Accept(const std::string& producer_id, uint64_t bytes,
              std::shared_ptr<const Payload> payload, BatchExtras extras = {});
  // Stores a producer's record, and ends what the roster then agrees has ended.
  void PutProducer(stored::Producer record);
  void Abort(std::string reason);
  // Has the next load send the producers back, even if nothing has been read.
  void Disturb() { origin_.set_disturbed(true); }
  // The abort's reason, for a consumer.
  const std::string& HearAbort() {
    abort_heard_ = true;
    return *abort_reason_;
  }

  // Frees what every group has settled. Call it after changing a group, and
  // store what `report` is given to make that change durable.
  void Sweep(const std::function<void(const stored::GroupProgress&)>& report = nullptr);

  // A handed-out batch. A rank past the end of its round gets padding.
  const QueuedBatch& BatchAt(Position position, uint32_t rank, bool* padding) const;
  // Whether a batch of `bytes` cannot enter until a reader that holds so much acknowledges.
  bool FullBecauseOf(Amount held, uint64_t bytes, Amount capacity) const;
  // Whether consumers will free no room until the round that is filling is whole.
  bool Stalled();

  // These four are in queue_load.cc.
  // What lies before a position that some lane has yet to pass.
  Progress ProgressAt(Position position) const;
  // Fills in what follows from the load's state. The channel must have one group.
  void Plan(stored::Load& load) const;
  // Unless it is in place, no producer may be attached.
  void Load(const stored::Load& load);
  // See v1.PopResponse.leftovers.
  std::string Leftovers(const Group& group, uint32_t lane) const;

  // These two are in queue_state.cc.
  stored::Checkpoint Save() const;
  // Rebuilds a new queue from a checkpoint and the events after it, without payloads.
  void Replay(const stored::Event& event);
  void ForEachBatch(absl::FunctionRef<void(QueuedBatch&)> visit);

  // The state and the counters; not the name or who is attached.
  void Describe(v1::Channel* channel) const;

  const v1::ChannelOptions& options() const { return options_; }
  Roster& roster() { return roster_; }
  std::vector<Group>& groups() { return groups_; }
  const stored::Origin& origin() const { return origin_; }
  // Null unless the producers take turns.
  const Turns* turns() const { return roster_.fixed() && !origin_.mixed() ? &turns_ : nullptr; }
  Turns* turns() { return const_cast<Turns*>(std::as_const(*this).turns()); }
  Supply supply() const { return {next_.epoch, ended_}; }
  bool aborted() const { return abort_reason_.has_value(); }
  Amount stored() const { return stored_; }
  uint64_t next_sequence() const { return accepted_.batches; }
  bool pushed_since_origin() const { return accepted_.batches > origin_.sequence(); }
  std::optional<Drop> first_drop() const { return first_drop_; }
  // Whether there is nothing left to push or to read. An abort is something to read.
  bool exhausted() const {
    return !open() && stored_.batches == 0 && (!abort_reason_ || abort_heard_ || AllStopped()) &&
           !groups_.front().loading();
  }

 private:
  // The place just past a round, or the origin.
  struct Milestone {
    Progress progress;
    // If its epoch has ended with it: the marks that the next one starts with.
    std::optional<Marks> next_epoch;
  };
  struct Round {
    absl::InlinedVector<QueuedBatch, 1> batches;
    Amount amount;
    uint32_t waiting_groups = 0;
    Milestone after;
  };

  void AddToRound(Round& round, QueuedBatch batch);
  void Deal(StagedBatch staged);
  void ArrangeTurns();
  // With `ending`, a producer that has nothing staged is not waited for.
  void TakeTurns(bool ending);
  void MarkEnded(const Roster::Entry& entry);
  void Offer(Position position, Round& round, Group& group);
  void CloseRound();
  void CloseRemainder();
  void CloseEpochs();
  void Forget(Round& round);
  Milestone& LastMilestone();
  bool AllStopped() const;
  void DescribeShares(v1::Channel* channel) const;
  stored::GroupProgress ProgressOf(size_t group) const;
  void Restore(const stored::Checkpoint& checkpoint);
  void Restore(const stored::GroupProgress& progress);
  void DeriveMarks();

  const v1::ChannelOptions options_;
  Roster roster_;
  Turns turns_;
  std::vector<Group> groups_;
  std::vector<std::pair<Position, bool>> reported_;  // Each group's passed and stopped.
  stored::Origin origin_;
  Milestone settled_;  // The latest of those whose rounds have gone.
  // At the first round that is left, once a later one has gone and `settled_` is past it.
  std::optional<Progress> overtaken_;
  RoundMap<Round> rounds_;
  Round filling_;
  Position next_;  // That of `filling_`.
  Marks marks_;    // With the batches of `filling_`.
  Amount stored_;
  Amount accepted_;
  uint64_t dropped_ = 0;
  std::optional<Drop> first_drop_;
  bool ended_ = false;
  std::optional<std::string> abort_reason_;
  bool abort_heard_ = false;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_QUEUE_H_
