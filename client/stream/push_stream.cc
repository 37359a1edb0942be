#include "client/stream/push_stream.h"

#include <algorithm>

#include "client/stream/wait_causes.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/tensor/strings.h"

namespace headrace {
namespace {

// Below this, copying a batch costs less than keeping track of the lender.
constexpr uint64_t kMinLentBytes = 16 * kKiB;

}  // namespace

absl::Status CheckBatchData(std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    absl::Status status;
    if (tensor.size_bytes > 0 && !tensor.data) {
      status = InvalidArgument("it has no data");
    } else if (IsString(tensor.dtype)) {
      status = CheckStringData(tensor.shape, tensor.bytes());
    }
    if (!status.ok()) return Annotate(status, absl::StrCat("tensor ", Quote(tensor.name)));
  }
  return absl::OkStatus();
}

PushStream::PushStream(std::shared_ptr<Connection> connection, std::string channel,
                       const ProducerOptions& options)
    : ChannelStream(std::move(connection), "/headrace.v1.ChannelService/Push", std::move(channel),
                    options.transport),
      total_ranks_(options.total_ranks),
      first_rank_(options.first_rank),
      progress_{options.producer_id} {}

PushStream::~PushStream() { driver_.Stop(); }

absl::StatusOr<absl::Duration> PushStream::Push(std::span<const Tensor> tensors,
                                                const PushOptions& options) {
  Outbox::Entry entry = {HeaderOf(tensors)};
  if (!options.structure.empty()) entry.header.set_structure(options.structure);
  entry.header.set_padding(options.padding);
  HEADRACE_ASSIGN_OR_RETURN(const BatchLayout layout, LayOut(entry.header));
  HEADRACE_RETURN_IF_ERROR(CheckBatchData(tensors));
  const Time start = Clock::now();
  const Time deadline = DeadlineAfter(options.timeout);

  MutexLock lock(mutex_);
  HEADRACE_RETURN_IF_ERROR(CheckFits(layout.charged_bytes, channel_.options().capacity_bytes(),
                                     channel_.options().ranks()));
  HEADRACE_RETURN_IF_ERROR(Report(TakeTurn("push", deadline)));
  const bool had_room = credit_.Covers(layout, GoesInArena(layout)) && !outbox_.backed_up();
  absl::Status status = had_room ? absl::OkStatus() : AwaitRoom(layout, deadline);
  const Duration blocked = had_room ? Duration::zero() : Clock::now() - start;
  if (status.ok()) status = Enqueue(tensors, layout, options.copy, std::move(entry));
  if (!status.ok() || credit_.recalled()) {
    credit_.NewTurn();
    Hurry();
  }
  EndTurn();
  HEADRACE_RETURN_IF_ERROR(Report(status));
  return absl::FromChrono(blocked);
}

absl::Status PushStream::Flush(absl::Duration timeout) {
  MutexLock lock(mutex_);
  const uint64_t goal = outbox_.accepted() + outbox_.size();
  Hurry();
  HEADRACE_RETURN_IF_ERROR(Report(AwaitDaemon("flush", DeadlineAfter(timeout), [&] {
    mutex_.AssertHeld();
    return outbox_.accepted() >= goal;
  })));
  return absl::IsDataLoss(failure_) ? Report(failure_) : absl::OkStatus();
}

absl::Status PushStream::EndEpoch(absl::Duration timeout) {
  const Time deadline = DeadlineAfter(timeout);
  MutexLock lock(mutex_);
  if (!unreported_epoch_end_) {
    HEADRACE_RETURN_IF_ERROR(Report(TakeTurn("end_epoch", deadline)));
    unreported_epoch_end_ = progress_.epoch;
    ending_.emplace().mutable_end_epoch()->set_epoch(progress_.epoch);
    credit_.NewTurn();
    Hurry();
    EndTurn();
  }
  HEADRACE_RETURN_IF_ERROR(
      Report(AwaitDaemon("end_epoch", deadline, [this, epoch = *unreported_epoch_end_] {
        mutex_.AssertHeld();
        return progress_.epoch > epoch;
      })));
  unreported_epoch_end_.reset();
  return absl::OkStatus();
}

absl::Status PushStream::End(Ending ending, absl::string_view reason, absl::Duration timeout) {
  const bool detaching = ending == Ending::kDetach;
  const Time deadline = DeadlineAfter(detaching ? kLeaveTimeout : timeout);
  MutexLock lock(mutex_);
  if (end_result_) return detaching ? absl::OkStatus() : *end_result_;
  if (!closing_) {
    if (turn_taken_ && ending == Ending::kFinish) {
      // Finishing would pass the data off as complete.
      ending = Ending::kDetach;
      reason = "it was closed during a push";
    }
    const std::string text(Clip(reason, kMaxReasonBytes));
    v1::PushRequest& request = closing_.emplace();
    if (ending == Ending::kFinish) request.set_finish(true);
    if (ending == Ending::kAbort) request.set_abort(text);
    if (ending == Ending::kDetach) request.set_detach(text);
    changed_.NotifyAll();
  }
  absl::Status status = AwaitDaemon("closing", deadline, [this] {
    mutex_.AssertHeld();
    // A blocked push is not waited for: this may be a signal handler that runs inside it.
    if (!copying_ && !ending_) {
      ending_ = closing_;
      credit_.NewTurn();
      Hurry();
    }
    return ended_;
  });
  // After a timeout or an interrupt the ending is still on its way, for the next call to await.
  if (!status.ok() && failure_.ok() && !detaching) return status;

  const bool harmless = outbox_.empty() && ReasonOf(status) == Reason::kChannelClosed;
  const bool old_news = failure_reported_ && status == failure_;
  if (!status.ok() && !outbox_.empty()) {
    status =
        Annotate(status, absl::StrCat("the last ", outbox_.size(), " batches are unconfirmed"));
  }
  if (!end_result_) end_result_ = harmless || old_news ? absl::OkStatus() : status;
  Shut(Closed());
  return *end_result_;
}

PushStream::Progress PushStream::progress() {
  MutexLock lock(mutex_);
  return progress_;
}

absl::Status PushStream::status() {
  MutexLock lock(mutex_);
  return failure_;
}

absl::Status PushStream::TakeTurn(absl::string_view what, Time deadline) {
  HEADRACE_RETURN_IF_ERROR(Await(
      what, deadline,
      [this] {
        mutex_.AssertHeld();
        return closing_ || (!turn_taken_ && !ending_);
      },
      [] { return "an earlier call on this producer is still waiting"; }));
  if (!failure_.ok()) return failure_;
  if (closing_) return Closed();
  turn_taken_ = true;
  unreported_epoch_end_.reset();
  return absl::OkStatus();
}

void PushStream::EndTurn() {
  turn_taken_ = false;
  changed_.NotifyAll();
}

absl::Status PushStream::AwaitRoom(const BatchLayout& layout, Time deadline) {
  // Flowing credit comes with each confirmation, sooner than a request would be
  // answered. But only a request proves that the channel is full.
  const bool patient = deadline - Clock::now() > kPollInterval;
  Hurry();
  const auto has_room = [&] {
    mutex_.AssertHeld();
    if (closing_) return true;
    if (credit_.Covers(layout, GoesInArena(layout))) return !outbox_.backed_up();
    if (connected_ && !credit_.asking() && !(patient && credit_.flowing() && !outbox_.empty())) {
      credit_.NewTurn(layout.charged_bytes);
      Hurry();
    }
    return false;
  };
  HEADRACE_RETURN_IF_ERROR(Await("push", deadline, has_room, [this]() -> std::string {
    mutex_.AssertHeld();
    if (!outbox_.empty()) return absl::StrCat(outbox_.size(), " earlier batches are on their way");
    return WhyPushWaits(channel_, progress_.epoch);
  }));
  return closing_ ? Closed() : absl::OkStatus();
}

absl::Status PushStream::Enqueue(std::span<const Tensor> tensors, const BatchLayout& layout,
                                 bool copy, Outbox::Entry entry) {
  const PushCredit::Range range = credit_.Spend(layout, GoesInArena(layout));
  const uint64_t connection = connection_number_;
  const auto gather = [&] {
    if (range.arena) {
      const auto targets = layout.SpansAt(range.bytes.data());
      for (size_t i = 0; i < tensors.size(); ++i) {
        std::copy_n(tensors[i].data.get(), targets[i].size(), targets[i].data());
        entry.data.Append({targets[i], range.arena});
      }
    } else if (!copy && layout.data_bytes >= kMinLentBytes) {
      for (const Tensor& tensor : tensors) entry.data.Append({tensor.bytes(), tensor.data});
    } else if (const std::shared_ptr<std::byte> buffer = buffers_.Allocate(layout.data_bytes)) {
      std::byte* end = buffer.get();
      for (const Tensor& tensor : tensors)
        end = std::copy_n(tensor.data.get(), tensor.size_bytes, end);
      entry.data.Append({{buffer.get(), end}, buffer});
    }
  };
  if (layout.data_bytes < kMinLentBytes) {
    gather();
  } else {
    copying_ = true;
    {
      MutexUnlock unlock(mutex_);
      gather();
    }
    copying_ = false;
  }
  if (entry.data.remaining() != layout.data_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory for a copy of ", FormatBytes(layout.data_bytes)));
  }
  entry.in_arena = range.arena && connection == connection_number_;
  outbox_.Add(std::move(entry));
  if (!gathering_ || outbox_.unsent_bytes() >= kGatherBytes) driver_.Wake();
  return absl::OkStatus();
}

bool PushStream::GoesInArena(const BatchLayout& layout) const {
  return shared_memory_ && layout.charged_bytes >= kMinSharedBatchBytes;
}

void PushStream::Hurry() {
  gather_until_ = {};
  driver_.Wake();
}

absl::Status PushStream::Report(absl::Status status) {
  if (!status.ok() && status == failure_) failure_reported_ = true;
  return status;
}

absl::Status PushStream::Closed() const {
  return ChannelClosed("this producer of channel ", Quote(channel_name_), " is closed");
}

OutgoingMessage PushStream::ComposeAttach() {
  v1::PushRequest request;
  v1::PushRequest::Attach& attach = *request.mutable_attach();
  attach.set_channel(channel_name_);
  attach.set_producer_id(progress_.producer_id);
  attach.set_shared_memory(shared_memory_);
  attach.set_total_ranks(total_ranks_);
  attach.set_first_rank(first_rank_);
  if (attachment_) *attach.mutable_resume() = *attachment_;
  return {request.SerializeAsString()};
}

std::optional<OutgoingMessage> PushStream::Compose(Time& ask_again) {
  MutexLock lock(mutex_);
  if (!connected_) return std::nullopt;
  const Time now = Clock::now();
  gathering_ = now < gather_until_ && outbox_.unsent_bytes() < kGatherBytes && !probe_due();
  if (gathering_) {
    ask_again = gather_until_;
    return std::nullopt;
  }
  v1::PushRequest request;
  OutgoingMessage message;
  if (outbox_.Fill(request, message.data)) {
    if (auto asked = credit_.TakeRequest()) *request.mutable_room_request() = *std::move(asked);
    if (ending_ && !std::exchange(ending_sent_, true)) request.MergeFrom(*ending_);
    request.set_probe(TakeProbe());
    if (request.batches_size() > 1) gather_until_ = now + kGatherTime;
  }
  message.fields = request.SerializeAsString();
  if (message.fields.empty() && message.data.empty()) return std::nullopt;
  gathering_ = true;  // The write's completion brings the driver back here.
  return message;
}

absl::Status PushStream::Handle(IncomingMessage message) {
  v1::PushResponse response;
  if (!response.ParseFromString(message.fields)) {
    return FailedPrecondition("the daemon sent a malformed response");
  }
  HEADRACE_RETURN_IF_ERROR(HandleArena(response));
  MutexLock lock(mutex_);
  if (!attachment_) {
    progress_.producer_id = response.producer_id();
    outbox_.StartAt(response.accepted_batches());
  }
  HEADRACE_RETURN_IF_ERROR(
      outbox_.Confirm(response.accepted_batches(), response.data_limit_bytes()));
  HandleState(response);
  progress_.epoch = response.epoch();
  progress_.accepted = response.accepted_batches();
  progress_.accepted_in_epoch = response.accepted_in_epoch();
  ended_ = response.ended();
  if (ending_ && ending_->has_end_epoch() && progress_.epoch > ending_->end_epoch().epoch()) {
    ending_.reset();
    ending_sent_ = false;
  }
  if (response.has_credit()) HEADRACE_RETURN_IF_ERROR(credit_.Receive(response.credit(), arena_));
  if (credit_.recalled() && !copying_) {
    credit_.NewTurn();
    gather_until_ = {};
  }
  changed_.NotifyAll();
  return absl::OkStatus();
}

void PushStream::OnDisconnect() {
  credit_.NewTurn();
  outbox_.Rewind();
  ending_sent_ = false;
  gathering_ = false;
  arena_.reset();
}

absl::Status PushStream::MapArena(Descriptor arena, size_t size) {
  HEADRACE_ASSIGN_OR_RETURN(arena_, Mapping::Create(arena.get(), size, Mapping::Mode::kShared));
  return absl::OkStatus();
}

}  // namespace headrace
