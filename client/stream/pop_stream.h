#ifndef HEADRACE_CLIENT_STREAM_POP_STREAM_H_
#define HEADRACE_CLIENT_STREAM_POP_STREAM_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "client/batch.h"
#include "client/stream/assembler.h"
#include "client/stream/bookmark.h"
#include "client/stream/channel_stream.h"
#include "client/stream/inbox.h"
#include "client/stream/receipts.h"
#include "core/base/life_cycle.h"

namespace headrace {

// The working part of a Consumer, whose header has the contract.
class PopStream final : public ChannelStream {
 public:
  enum class Exit { kClean, kFailed, kStopGroup };

  // `device` is null for the CPU.
  PopStream(std::shared_ptr<Connection> connection, std::string channel, ConsumerOptions options,
            std::shared_ptr<Device> device);
  ~PopStream() override;

  absl::StatusOr<Batch> Pop(absl::Duration timeout);
  absl::StatusOr<bool> HasNextEpoch(absl::Duration timeout);
  absl::Status Acknowledge(uint64_t receipt, absl::Duration timeout);
  absl::Status SkipEpoch();
  absl::Status Leave(Exit exit);
  Position position();
  StateHandle state();
  absl::Status LoadState(const std::optional<v1::DataState>& state);
  std::string leftovers();
  uint32_t rank() const { return options_.rank.value_or(0); }

 private:
  enum class Flow {
    kFlowing,
    kRecalled,  // The daemon wants the untaken batches back, once a waiting pop has had its own.
    kSkipping,  // The daemon has yet to confirm SkipEpoch(), on this connection or the next.
  };
  static constexpr Move<Flow> kFlowMoves[] = {{Flow::kFlowing, Flow::kRecalled},
                                              {Flow::kRecalled, Flow::kFlowing},
                                              {Flow::kFlowing, Flow::kSkipping},
                                              {Flow::kSkipping, Flow::kFlowing}};

  // A state that has been asked for, and is neither in force nor refused.
  struct Load {
    uint64_t number = 0;
    Progress progress;
    std::string encoded;
    // These are of one connection. Once it is all sent, it `waits` for the other ranks.
    std::optional<uint64_t> unsent_from = 0;
    bool waits = false;
  };

  // What the daemon was last told.
  struct Told {
    uint64_t taken = 0;
    uint64_t acknowledged = 0;
    bool waiting = false;
    uint64_t rewind_number = 0;
    bool leave = false;
    uint64_t roll_call = 0;
    friend bool operator==(const Told&, const Told&) = default;
  };

  bool Attached() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  OutgoingMessage ComposeAttach() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<OutgoingMessage> Compose(Time& ask_again) override;
  Targets Landing(size_t bytes) override { return assembler_.Landing(bytes); }
  absl::Status Handle(IncomingMessage message) override;
  void OnDisconnect() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status MapArena(Descriptor arena, size_t size) override;

  // Acknowledges if that is automatic, and waits until something has arrived, and with
  // `uploaded` until it can be taken.
  absl::Status AwaitArrival(absl::Duration timeout, bool uploaded)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Batch> TakeArrival() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Adds the next part of the load.
  void ComposeLoad(v1::PopRequest& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Takes in what a response says of the state.
  void HandleLoad(const v1::PopResponse& response) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Waits until the other ranks have loaded too.
  absl::Status AwaitLoad(absl::string_view what) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Deadlocked() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Drops what has arrived, and has the daemon take it back.
  void Rewind() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WorthTelling() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Hurry() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Closed() const;

  const ConsumerOptions options_;
  const std::shared_ptr<Device> device_;
  const std::shared_ptr<LeaseReturns> returns_;
  Assembler assembler_;  // Only the driver's thread touches it.

  Inbox arrived_ ABSL_GUARDED_BY(mutex_);
  Receipts receipts_ ABSL_GUARDED_BY(mutex_);
  Bookmark bookmark_ ABSL_GUARDED_BY(mutex_);
  std::string leftovers_ ABSL_GUARDED_BY(mutex_);
  // The daemon owes a v1.PopResponse.Start: on this connection, and to this consumer.
  bool awaits_start_ ABSL_GUARDED_BY(mutex_) = false;
  bool awaits_first_start_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t loads_ ABSL_GUARDED_BY(mutex_) = 0;  // The channel's.
  uint64_t last_load_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<Load> load_ ABSL_GUARDED_BY(mutex_);
  uint64_t roll_call_ ABSL_GUARDED_BY(mutex_) = 0;
  // Why the last load was refused, until a call has returned that.
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  bool exclusive_ ABSL_GUARDED_BY(mutex_) = options_.exclusive;
  // What every pop returns once the data's end has been taken.
  absl::Status end_ ABSL_GUARDED_BY(mutex_);
  int waiters_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t rewind_number_ ABSL_GUARDED_BY(mutex_) = 0;
  LifeCycle<kFlowMoves> flow_ ABSL_GUARDED_BY(mutex_);
  // The last call met the end of an epoch, which leaves nothing of it to skip.
  bool epoch_just_ended_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Exit> exit_ ABSL_GUARDED_BY(mutex_);
  // From when the channel counts as blocked by this consumer's own batches.
  Time deadlocked_at_ ABSL_GUARDED_BY(mutex_) = kNever;
  Told told_ ABSL_GUARDED_BY(mutex_);
  uint64_t untold_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Time gather_until_ ABSL_GUARDED_BY(mutex_);
  // The driver will report progress without being woken.
  bool gathering_ ABSL_GUARDED_BY(mutex_) = false;
  // The count of pops when the driver last found it changed.
  uint64_t seen_taken_ ABSL_GUARDED_BY(mutex_) = 0;
  Time seen_taken_at_ ABSL_GUARDED_BY(mutex_);
  Time watch_until_ ABSL_GUARDED_BY(mutex_);
  // The driver will look for pops and returned leases within kWatchInterval.
  std::atomic<bool> watching_ = false;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_POP_STREAM_H_
