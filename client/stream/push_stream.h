#ifndef HEADRACE_CLIENT_STREAM_PUSH_STREAM_H_
#define HEADRACE_CLIENT_STREAM_PUSH_STREAM_H_

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "client/stream/buffer_pool.h"
#include "client/stream/channel_stream.h"
#include "client/stream/outbox.h"
#include "client/stream/push_credit.h"
#include "core/tensor/tensor.h"

namespace headrace {

// Checks what LayOut() cannot see in a header.
absl::Status CheckBatchData(std::span<const Tensor> tensors);

// The working part of a Producer, whose header has the contract.
class PushStream final : public ChannelStream {
 public:
  struct Progress {
    std::string producer_id;
    uint32_t epoch = 0;
    uint64_t accepted = 0;
    uint64_t accepted_in_epoch = 0;
  };
  enum class Ending { kFinish, kAbort, kDetach };

  PushStream(std::shared_ptr<Connection> connection, std::string channel,
             const ProducerOptions& options);
  ~PushStream() override;

  absl::StatusOr<absl::Duration> Push(std::span<const Tensor> tensors, const PushOptions& options);
  absl::Status Flush(absl::Duration timeout);
  absl::Status EndEpoch(absl::Duration timeout);
  absl::Status End(Ending ending, absl::string_view reason, absl::Duration timeout);
  Progress progress();
  absl::Status status();

 private:
  OutgoingMessage ComposeAttach() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<OutgoingMessage> Compose(Time& ask_again) override;
  absl::Status Handle(IncomingMessage message) override;
  void OnDisconnect() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status MapArena(Descriptor arena, size_t size) override;

  // Gives one thread at a time the right to push or to end an epoch.
  absl::Status TakeTurn(absl::string_view what, Time deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EndTurn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitRoom(const BatchLayout& layout, Time deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Enqueue(std::span<const Tensor> tensors, const BatchLayout& layout, bool copy,
                       Outbox::Entry entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool GoesInArena(const BatchLayout& layout) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Has the driver send what there is, without gathering more.
  void Hurry() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Report(absl::Status status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Closed() const;

  const uint32_t total_ranks_;
  const uint32_t first_rank_;
  BufferPool buffers_;
  std::shared_ptr<Mapping> arena_;  // Only the driver's thread touches it.

  Progress progress_ ABSL_GUARDED_BY(mutex_);
  PushCredit credit_ ABSL_GUARDED_BY(mutex_);
  Outbox outbox_ ABSL_GUARDED_BY(mutex_);
  bool turn_taken_ ABSL_GUARDED_BY(mutex_) = false;
  bool copying_ ABSL_GUARDED_BY(mutex_) = false;
  // An ending, to be sent after the outbox and kept until it is confirmed.
  std::optional<v1::PushRequest> ending_ ABSL_GUARDED_BY(mutex_);
  bool ending_sent_ ABSL_GUARDED_BY(mutex_) = false;
  // The epoch of an EndEpoch() that gave up waiting, which a second call must not repeat.
  std::optional<uint32_t> unreported_epoch_end_ ABSL_GUARDED_BY(mutex_);
  // The stream's last ending, from the first call of End().
  std::optional<v1::PushRequest> closing_ ABSL_GUARDED_BY(mutex_);
  std::optional<absl::Status> end_result_ ABSL_GUARDED_BY(mutex_);
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool failure_reported_ ABSL_GUARDED_BY(mutex_) = false;
  Time gather_until_ ABSL_GUARDED_BY(mutex_);
  // The driver will look at the outbox without being woken.
  bool gathering_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_PUSH_STREAM_H_
