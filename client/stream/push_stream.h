#ifndef HEADRACE_CLIENT_STREAM_PUSH_STREAM_H_
#define HEADRACE_CLIENT_STREAM_PUSH_STREAM_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>

#include "client/stream/buffer_pool.h"
#include "client/stream/channel_stream.h"
#include "client/stream/outbox.h"
#include "client/stream/push_credit.h"
#include "client/stream/slab.h"
#include "client/stream/window.h"
#include "core/base/life_cycle.h"
#include "core/tensor/tensor.h"

namespace headrace {

// Checks what LayOut() cannot see in a header.
absl::Status CheckBatchData(std::span<const Tensor> tensors);

// The working part of a Producer, whose header has the contract.
class PushStream final : public ChannelStream {
 public:
  struct Reserved {
    absl::Duration blocked;
    bool in_place = false;
  };
  enum class Ending { kFinish, kFollow, kAbort, kDetach, kAbandon };

  PushStream(std::shared_ptr<Connection> connection, std::string channel,
             const ProducerOptions& options);
  ~PushStream() override;

  absl::StatusOr<absl::Duration> Push(std::span<const Tensor> tensors, const PushOptions& options);
  // Gives the tensors their memory. On success, one call of Commit() or Cancel() must follow.
  absl::StatusOr<Reserved> Reserve(std::span<Tensor> tensors, absl::Duration timeout);
  absl::Status Commit();
  void Cancel();
  absl::Status Flush(absl::Duration timeout);
  absl::Status Declare(const Declaration& declaration, absl::Duration timeout);
  // See v1.PushRequest.EndEpoch for `total`.
  absl::Status EndEpoch(absl::string_view state, uint64_t total, absl::Duration timeout);
  absl::Status End(Ending ending, absl::string_view reason, absl::Duration timeout);
  std::string id();
  ProducerPlace place();
  absl::Status status();
  // As of its attaching, without the state and the note, which are in its place.
  v1::PushResponse::Past past();

 private:
  enum class PushLock {
    kFree,
    kHeld,
    // Its batch's room is spent, so no credit may be given up until that is in the outbox.
    kFilling,
  };
  static constexpr Move<PushLock> kPushLockMoves[] = {{PushLock::kFree, PushLock::kHeld},
                                                      {PushLock::kHeld, PushLock::kFree},
                                                      {PushLock::kHeld, PushLock::kFilling},
                                                      {PushLock::kFilling, PushLock::kFree}};

  // Of `ending_`, which follows the outbox. A lost connection makes it due again. The end of an
  // epoch is confirmed by going back to kNone, and the stream's own by kFinal.
  enum class Notice { kNone, kDue, kSent, kFinal };
  static constexpr Move<Notice> kNoticeMoves[] = {
      {Notice::kNone, Notice::kDue},  {Notice::kDue, Notice::kSent},
      {Notice::kSent, Notice::kDue},  {Notice::kDue, Notice::kNone},
      {Notice::kSent, Notice::kNone}, {Notice::kDue, Notice::kFinal},
      {Notice::kSent, Notice::kFinal}};

  // A batch that has its room and the push lock, and is yet to be filled.
  struct AdmittedBatch {
    std::shared_ptr<const v1::BatchHeader> header;
    BatchLayout layout;
    Duration blocked = Duration::zero();
    PushCredit::Range range;
    uint64_t connection = 0;
    const PushOptions* options = nullptr;  // Null for a reservation.
  };
  struct OpenReservation {
    AdmittedBatch admitted;
    std::shared_ptr<Window> window;  // Null unless the batch has a range.
    std::shared_ptr<std::byte> memory;
    std::weak_ptr<void> held;  // By the application's tensors.
    std::thread::id thread = std::this_thread::get_id();
  };

  OutgoingMessage ComposeAttach() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void UseLink(Carriage carriage) override;
  std::optional<OutgoingMessage> Compose(Time& ask_again) override;
  absl::Status Handle(IncomingMessage message) override;
  void OnDisconnect() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status MapArena(Descriptor arena, size_t size) override;

  // Gives one thread at a time the right to push or to end an epoch.
  absl::Status TakePushLock(absl::string_view what, Time deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReleasePushLock() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Announce(v1::PushRequest ending) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckNotReserving(absl::string_view what) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<AdmittedBatch> Describe(std::span<const Tensor> tensors,
                                         const PushOptions& options)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Takes the push lock and room for the batch. On success, Release() must follow.
  absl::Status Admit(absl::string_view what, AdmittedBatch& admitted, Time deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitRoom(absl::string_view what, const BatchLayout& layout, Time deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The batch's bytes as they will be sent. They fall short if memory has run out.
  Gather Stage(std::span<const Tensor> tensors, const AdmittedBatch& admitted, bool copy)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Enqueue(AdmittedBatch admitted, Gather data) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Releases the push lock that Admit() took. Room that is unused or recalled goes back.
  void Release(bool used) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Ends the reservation, after which the application's writes no longer reach its range.
  std::optional<OpenReservation> CloseReservation() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status GiveMemory(OpenReservation& opened) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool WorthSending() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool GoesInArena(const BatchLayout& layout) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Has the driver send what there is, without gathering more.
  void Hurry() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Report(absl::Status status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Waits for `closing_` to take effect.
  absl::Status AwaitClosing(Ending ending, absl::Duration timeout)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Closed() const;

  const ProducerOptions options_;
  BufferPool buffers_;
  std::shared_ptr<Mapping> arena_;  // Only the driver's thread touches it.

  Slab slab_ ABSL_GUARDED_BY(mutex_){buffers_};
  // Of the last batch, as it is with no state.
  std::shared_ptr<const v1::BatchHeader> header_ ABSL_GUARDED_BY(mutex_);
  BatchLayout layout_ ABSL_GUARDED_BY(mutex_);
  std::string id_ ABSL_GUARDED_BY(mutex_);
  v1::PushResponse::Past past_ ABSL_GUARDED_BY(mutex_);
  // Until the probe that went with it is answered. That is 0 while it is yet to be sent.
  std::optional<v1::Declaration> declaration_ ABSL_GUARDED_BY(mutex_);
  uint64_t declaration_probe_ ABSL_GUARDED_BY(mutex_) = 0;
  PushCredit credit_ ABSL_GUARDED_BY(mutex_);
  Outbox outbox_ ABSL_GUARDED_BY(mutex_);
  LifeCycle<kPushLockMoves> push_lock_ ABSL_GUARDED_BY(mutex_);
  std::optional<OpenReservation> reservation_ ABSL_GUARDED_BY(mutex_);
  // Reservations share one window on the whole arena, which costs them no system call, until the
  // application keeps a tensor past its commit. From then on each has its own.
  std::shared_ptr<Window> whole_window_ ABSL_GUARDED_BY(mutex_);
  bool keeps_tensors_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<v1::Stack> stack_ ABSL_GUARDED_BY(mutex_);  // Until it is sent.
  v1::PushRequest ending_ ABSL_GUARDED_BY(mutex_);
  LifeCycle<kNoticeMoves> notice_ ABSL_GUARDED_BY(mutex_);
  // The epoch of an EndEpoch() that gave up waiting, which a second call must not repeat.
  std::optional<uint32_t> unreported_epoch_end_ ABSL_GUARDED_BY(mutex_);
  // The stream's last ending, from the first call of End().
  std::optional<v1::PushRequest> closing_ ABSL_GUARDED_BY(mutex_);
  std::optional<absl::Status> end_result_ ABSL_GUARDED_BY(mutex_);
  bool failure_reported_ ABSL_GUARDED_BY(mutex_) = false;
  Time gather_until_ ABSL_GUARDED_BY(mutex_);
  // The driver will look at the outbox without being woken.
  bool gathering_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_PUSH_STREAM_H_
