#include "client/stream/pop_stream.h"

#include <algorithm>

#include "client/stream/wait_causes.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {
namespace {

constexpr uint32_t kPrefetch = 3;
constexpr uint64_t kPrefetchBytes = 16 * kMiB;

// With no producer blocked, a full channel may yet bring the end of its epoch.
constexpr Duration kEndingPatience = std::chrono::seconds(1);

}  // namespace

PopStream::PopStream(std::shared_ptr<Connection> connection, std::string channel,
                     ConsumerOptions options, std::shared_ptr<Device> device)
    : ChannelStream(std::move(connection), "/headrace.v1.ChannelService/Pop", std::move(channel),
                    options.transport),
      options_(std::move(options)),
      device_(device),
      returns_(std::make_shared<LeaseReturns>([this] { driver_.Wake(); })),
      assembler_(returns_, device),
      arrived_(device, options_.prefetch, [this] {
        MutexLock lock(mutex_);
        changed_.NotifyAll();
      }) {}

PopStream::~PopStream() {
  driver_.Stop();
  returns_->Close();
}

absl::StatusOr<Batch> PopStream::Pop(absl::Duration timeout) {
  MutexLock lock(mutex_);
  HEADRACE_RETURN_IF_ERROR(AwaitArrival(timeout, /*uploaded=*/true));
  return TakeArrival();
}

absl::StatusOr<bool> PopStream::HasNextEpoch(absl::Duration timeout) {
  MutexLock lock(mutex_);
  absl::Status status = AwaitArrival(timeout, /*uploaded=*/false);
  if (status.ok()) {
    const v1::Delivery::KindCase kind = arrived_.next_kind();
    if (kind == v1::Delivery::kHeader || kind == v1::Delivery::kEndOfEpoch) return true;
    status = TakeArrival().status();
  }
  if (ReasonOf(status) == Reason::kEndOfData) return false;
  return status;
}

absl::Status PopStream::Acknowledge(uint64_t receipt, absl::Duration timeout) {
  MutexLock lock(mutex_);
  if (receipt > receipts_.taken()) return InvalidArgument("that batch is another consumer's");
  if (!exit_) receipts_.Acknowledge(receipt);
  Hurry();
  return AwaitDaemon("ack", DeadlineAfter(timeout), [&] {
    mutex_.AssertHeld();
    return receipts_.confirmed() >= receipt;
  });
}

absl::Status PopStream::SkipEpoch() {
  MutexLock lock(mutex_);
  if (exit_) return Closed();
  if (!end_.ok() || std::exchange(epoch_just_ended_, false)) return absl::OkStatus();
  if (options_.auto_ack) receipts_.Acknowledge(receipts_.taken());
  if (!skipping_) {
    Rewind();
    skipping_ = true;
  }
  return AwaitDaemon("skip_epoch", kNever, [this] {
    mutex_.AssertHeld();
    return !skipping_;
  });
}

absl::Status PopStream::Leave(Exit exit) {
  MutexLock lock(mutex_);
  if (exit_) return absl::OkStatus();
  exit_ = exit;
  if (options_.auto_ack && exit != Exit::kFailed) receipts_.Acknowledge(receipts_.taken());
  arrived_.Clear();
  changed_.NotifyAll();
  const bool must_be_heard =
      exit == Exit::kStopGroup || receipts_.confirmed() < receipts_.acknowledged();
  absl::Status status;
  if (failure_.ok() && (connected_ || must_be_heard)) {
    Hurry();
    // The daemon ends the stream once it has done all that was asked.
    status = AwaitDaemon("closing", DeadlineAfter(kLeaveTimeout), [&] {
      mutex_.AssertHeld();
      return !must_be_heard && !connected_;
    });
  }
  Shut(Closed());
  MutexUnlock unlock(mutex_);
  returns_->Close();
  if (device_) device_->ReleaseIdleMemory();
  return ReasonOf(status) == Reason::kChannelClosed ? absl::OkStatus() : status;
}

Position PopStream::position() {
  MutexLock lock(mutex_);
  return receipts_.position();
}

absl::Status PopStream::AwaitArrival(absl::Duration timeout, bool uploaded) {
  if (exit_) return Closed();
  if (options_.auto_ack) receipts_.Acknowledge(receipts_.taken());
  epoch_just_ended_ = false;
  const auto ready = [&] {
    mutex_.AssertHeld();
    return uploaded ? arrived_.Ready() : !arrived_.empty();
  };
  if (ready()) return absl::OkStatus();
  if (!end_.ok()) return end_;
  ++waiters_;
  Hurry();
  absl::Status status = Await(
      "pop", DeadlineAfter(timeout),
      [&] {
        mutex_.AssertHeld();
        return ready() || exit_ || !end_.ok() || (arrived_.empty() && Deadlocked());
      },
      [this]() -> std::string {
        mutex_.AssertHeld();
        if (!arrived_.empty()) return "the batch is still being copied to " + options_.device;
        return WhyPopWaits(channel_, receipts_.taken() - receipts_.acknowledged());
      });
  --waiters_;
  if (exit_) return Closed();
  if (status.ok() && !arrived_.empty()) return status;
  status.Update(end_);
  if (status.ok()) {
    status = MakeError(
        Reason::kDeadlock,
        absl::StrCat("pop on channel ", Quote(channel_name_),
                     " would wait for ever: it is full of the ",
                     receipts_.taken() - receipts_.acknowledged(),
                     " batches that this consumer has not acknowledged. Acknowledge them with "
                     "ack(), or create the channel with more capacity"));
  }
  Hurry();
  return status;
}

absl::StatusOr<Batch> PopStream::TakeArrival() {
  absl::StatusOr<Arrival> taken = arrived_.Take();
  if (!taken.ok()) {
    if (recalled_) Rewind();
    Hurry();
    return MakeError(Reason::kDeviceError, taken.status().message());
  }
  Arrival& arrival = *taken;
  if (arrival.lease) arrival.lease->HandOut();
  arrival.batch.receipt = receipts_.Take(arrival.kind, arrival.position);
  untold_bytes_ += arrival.data_bytes;
  if (recalled_) Rewind();
  if (!gathering_ || WorthTelling()) driver_.Wake();

  if (arrival.kind == v1::Delivery::kHeader) return std::move(arrival.batch);
  const std::string channel = "channel " + Quote(channel_name_);
  if (arrival.kind == v1::Delivery::kEndOfEpoch) {
    epoch_just_ended_ = true;
    return MakeError(Reason::kEndOfEpoch,
                     absl::StrCat("epoch ", arrival.position.epoch, " of ", channel, " has ended"));
  }
  end_ = arrival.kind == v1::Delivery::kAborted
             ? MakeError(Reason::kProducerAborted,
                         absl::StrCat("a producer aborted ", channel, ": ", arrival.abort_reason))
             : MakeError(Reason::kEndOfData, absl::StrCat("the data of ", channel, " has ended"));
  return end_;
}

bool PopStream::Deadlocked() const {
  return deadlocked_at_ != kNever && receipts_.confirmed() == receipts_.acknowledged() &&
         receipts_.acknowledged() < receipts_.taken() && Clock::now() >= deadlocked_at_;
}

void PopStream::Rewind() {
  arrived_.Clear();
  recalled_ = false;
  ++turn_;
  Hurry();
}

bool PopStream::WorthTelling() const {
  return untold_bytes_ >= std::min(kGatherBytes, channel_.options().capacity_bytes() / 4) ||
         receipts_.taken() - told_.taken >= channel_.options().capacity() / 2;
}

void PopStream::Hurry() {
  gather_until_ = {};
  driver_.Wake();
}

absl::Status PopStream::Closed() const {
  return ChannelClosed("this consumer of channel ", Quote(channel_name_), " is closed");
}

OutgoingMessage PopStream::ComposeAttach() {
  v1::PopRequest request;
  v1::PopRequest::Attach& attach = *request.mutable_attach();
  attach.set_channel(channel_name_);
  attach.set_group(options_.group);
  if (options_.rank) attach.set_rank(*options_.rank);
  attach.set_shared_memory(shared_memory_);
  attach.set_pins_arena(device_ != nullptr);
  attach.set_prefetch(std::max(kPrefetch, options_.prefetch + 1));
  attach.set_prefetch_bytes(kPrefetchBytes);
  if (attachment_) {
    *attach.mutable_resume()->mutable_attachment() = *attachment_;
    receipts_.Resume(attach.mutable_resume());
  } else {
    if (options_.start_round) attach.set_start_round(*options_.start_round);
    if (options_.start_epoch) attach.set_start_epoch(*options_.start_epoch);
  }
  receipts_.Report(request);
  told_ = {receipts_.taken(), receipts_.acknowledged()};
  return {request.SerializeAsString()};
}

std::optional<OutgoingMessage> PopStream::Compose(Time& ask_again) {
  const LeaseReturns::Ids returned = returns_->Collect(assembler_.connection());
  MutexLock lock(mutex_);
  if (!connected_ || told_.leave) return std::nullopt;
  const Told current = {receipts_.taken(), receipts_.acknowledged(),
                        waiters_ > 0 && arrived_.empty(), turn_, exit_.has_value()};
  const bool urgent = !returned.released.empty() || !returned.abandoned.empty() || probe_due();
  const Time now = Clock::now();
  gathering_ = now < gather_until_ && !urgent && !WorthTelling();
  if (gathering_) ask_again = gather_until_;
  if (gathering_ || (current == told_ && !urgent)) return std::nullopt;

  v1::PopRequest request;
  receipts_.Report(request);
  request.mutable_released_leases()->Add(returned.released.begin(), returned.released.end());
  request.mutable_abandoned_leases()->Add(returned.abandoned.begin(), returned.abandoned.end());
  if (told_.turn != turn_) {
    request.mutable_rewind()->set_turn(turn_);
    request.mutable_rewind()->set_skip_epoch(skipping_);
  }
  request.set_waiting(current.waiting);
  request.set_stop(exit_ == Exit::kStopGroup);
  request.set_leave(current.leave);
  request.set_failed(exit_ == Exit::kFailed);
  request.set_probe(TakeProbe());
  if (current.taken > told_.taken + 1) gather_until_ = now + kGatherTime;
  told_ = current;
  untold_bytes_ = 0;
  gathering_ = true;  // The write's completion brings the driver back here.
  return OutgoingMessage{request.SerializeAsString()};
}

absl::Status PopStream::Handle(IncomingMessage message) {
  v1::PopResponse response;
  if (!response.ParseFromString(message.fields)) {
    return FailedPrecondition("the daemon sent a malformed response");
  }
  HEADRACE_RETURN_IF_ERROR(HandleArena(response));
  HEADRACE_ASSIGN_OR_RETURN(std::vector<Arrival> arrivals,
                            assembler_.Assemble(response, message.data));
  MutexLock lock(mutex_);
  if (!attachment_) receipts_.StartAt(Position::From(response.position()));
  HandleState(response);
  receipts_.Confirm(response.acknowledged());
  if (!response.full_of_own_batches()) {
    deadlocked_at_ = kNever;
  } else {
    const Duration patience = response.producer_blocked() ? Duration::zero() : kEndingPatience;
    deadlocked_at_ = std::min(deadlocked_at_, Clock::now() + patience);
  }
  if (response.turn() == turn_ && !exit_) {
    if (std::exchange(skipping_, false)) receipts_.SkipEpoch();
    arrived_.Add(std::move(arrivals));
    recalled_ |= response.recall();
    // A pop that is about to wake up gets its batch first.
    if (recalled_ && (waiters_ == 0 || arrived_.empty())) Rewind();
  }
  changed_.NotifyAll();
  return absl::OkStatus();
}

void PopStream::OnDisconnect() {
  arrived_.Clear();
  assembler_.Reset(connection_number_);
  turn_ = skipping_ ? 1 : 0;
  recalled_ = false;
  deadlocked_at_ = kNever;
  gathering_ = false;
}

absl::Status PopStream::MapArena(Descriptor arena, size_t size) {
  return assembler_.MapArena(arena, size);
}

}  // namespace headrace
