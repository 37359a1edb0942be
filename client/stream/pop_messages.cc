// What a consumer's thread sends and receives.

#include <algorithm>

#include "client/stream/pop_stream.h"
#include "core/base/status.h"
#include "core/wire/arena_message.h"

namespace headrace {
namespace {

constexpr uint32_t kPrefetch = 3;
constexpr uint64_t kPrefetchBytes = 16 * kMiB;

// While batches are in hand, the stream's thread looks this often for pops to report, as waking
// it would cost a pop more than all else. For pops that are further apart than its patience, a
// wake is nothing beside the step, and all that looking is not.
constexpr Duration kWatchInterval = std::chrono::milliseconds(5);
constexpr Duration kWatchPatience = std::chrono::milliseconds(25);

// With no producer blocked, a full channel may yet bring the end of its epoch.
constexpr Duration kEndingPatience = std::chrono::seconds(1);

}  // namespace

OutgoingMessage PopStream::ComposeAttach() {
  v1::PopRequest request;
  v1::PopRequest::Attach& attach = *request.mutable_attach();
  attach.set_channel(channel_name_);
  attach.set_group(options_.group);
  if (options_.rank) attach.set_rank(*options_.rank);
  if (options_.replica) attach.set_replica(*options_.replica);
  attach.set_exclusive(exclusive_);
  attach.set_will_load(load_ || (options_.will_load && last_load_ == 0));
  attach.set_tracks_state(true);
  attach.set_repeats_headers(true);
  attach.set_shared_memory(shared_memory_);
  attach.set_pins_arena(device_ != nullptr);
  attach.set_prefetch(std::max(kPrefetch, options_.prefetch + 1));
  attach.set_prefetch_bytes(kPrefetchBytes);
  if (link_ == Link::kLost) {
    *attach.mutable_resume()->mutable_attachment() = attachment_;
    attach.mutable_resume()->mutable_attachment()->set_loads(loads_);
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
  const Time now = Clock::now();
  MutexLock lock(mutex_);
  if (std::exchange(seen_taken_, receipts_.taken()) != receipts_.taken() &&
      now < std::exchange(seen_taken_at_, now) + kWatchPatience)
    watch_until_ = now + kWatchPatience;
  watching_ = !arrived_.empty() && now < watch_until_;
  if (watching_) ask_again = now + kWatchInterval;
  gathering_ = link_ == Link::kConnected && now < gather_until_ && !probe_due() && !WorthTelling();
  if (gathering_) {
    ask_again = gather_until_;
    return std::nullopt;
  }
  LeaseReturns::Ids returned;
  {
    MutexUnlock unlock(mutex_);
    returned = returns_->Collect(assembler_.connection());
  }
  Told current = {receipts_.taken(), receipts_.acknowledged(), waiters_ > 0 && arrived_.empty(),
                  rewind_number_,    exit_.has_value(),        roll_call_};
  // A load may have taken effect while the connection was down, which the start will show.
  const bool unsent_load = load_ && load_->unsent_from && !exit_;
  const bool sends_load = unsent_load && !awaits_start_;
  if (unsent_load) current.rewind_number = told_.rewind_number;
  const bool news = current != told_ || sends_load || probe_due() || !returned.released.empty() ||
                    !returned.abandoned.empty();
  if (link_ != Link::kConnected || told_.leave || !news) return std::nullopt;

  v1::PopRequest request;
  receipts_.Report(request);
  request.mutable_released_leases()->Add(returned.released.begin(), returned.released.end());
  request.mutable_abandoned_leases()->Add(returned.abandoned.begin(), returned.abandoned.end());
  if (sends_load) ComposeLoad(request);
  if (request.load().last()) current.rewind_number = rewind_number_;
  if (told_.roll_call != roll_call_) request.set_roll_call(roll_call_);
  if (told_.rewind_number != current.rewind_number) {
    request.mutable_rewind()->set_turn(rewind_number_);
    request.mutable_rewind()->set_skip_epoch(flow_ == Flow::kSkipping);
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
  ArenaMessage<v1::PopResponse> storage;
  v1::PopResponse& response = *storage;
  if (!response.ParseFromString(message.fields)) {
    return FailedPrecondition("the daemon sent a malformed response");
  }
  const absl::Status arena = HandleArena(response);
  if (!absl::IsUnavailable(arena)) HEADRACE_RETURN_IF_ERROR(arena);
  std::vector<Arrival> arrivals;
  if (arena.ok()) {
    HEADRACE_ASSIGN_OR_RETURN(arrivals, assembler_.Assemble(response, message.data));
  }
  MutexLock lock(mutex_);
  if (link_ == Link::kAttaching) {
    receipts_.StartAt(Position::From(response.position()));
    bookmark_.Open(channel_name_, response);
    leftovers_ = response.leftovers();
    loads_ = response.attachment().loads();
    awaits_first_start_ = response.tracks_state();
  }
  HandleState(response);
  HEADRACE_RETURN_IF_ERROR(arena);
  HandleLoad(response);
  receipts_.Confirm(response.acknowledged());
  if (!response.full_of_own_batches()) {
    deadlocked_at_ = kNever;
  } else {
    const Duration patience = response.producer_blocked() ? Duration::zero() : kEndingPatience;
    deadlocked_at_ = std::min(deadlocked_at_, Clock::now() + patience);
  }
  if (response.turn() == rewind_number_ && !exit_) {
    if (flow_.MoveIf(Flow::kSkipping, Flow::kFlowing)) {
      receipts_.SkipEpoch();
      bookmark_.SkipEpoch();
    }
    // Pops of what came together are likely to follow each other, and can be reported together.
    const bool told_all =
        told_.rewind_number == rewind_number_ && told_.acknowledged == receipts_.acknowledged();
    if (arrivals.size() > 1 && told_all && flow_ != Flow::kRecalled)
      gather_until_ = Clock::now() + kGatherTime;
    arrived_.Add(std::move(arrivals));
    if (response.recall()) flow_.MoveTo(Flow::kRecalled);
    // A pop that is about to wake up gets its batch first.
    if (flow_ == Flow::kRecalled && (waiters_ == 0 || arrived_.empty())) Rewind();
  }
  if (roll_call_ != told_.roll_call) gather_until_ = {};
  NotifyUnlocked();
  return absl::OkStatus();
}

void PopStream::OnDisconnect() {
  arrived_.Clear();
  assembler_.Reset(connection_number_);
  rewind_number_ = flow_ == Flow::kSkipping || load_ ? 1 : 0;
  roll_call_ = 0;
  if (load_) {
    load_->unsent_from = 0;
    load_->waits = false;
  }
  flow_.MoveIf(Flow::kRecalled, Flow::kFlowing);
  deadlocked_at_ = kNever;
  gathering_ = false;
}

absl::Status PopStream::MapArena(Descriptor arena, size_t size) {
  return assembler_.MapArena(arena, size);
}

}  // namespace headrace
