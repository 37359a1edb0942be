#include "server/channel/channel.h"

#include <glog/logging.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "server/channel/options.h"

namespace headrace::server {

namespace {

constexpr Duration kSlowWrite = std::chrono::seconds(2);

}  // namespace

Channel::Channel(std::string name, std::string incarnation_id, const v1::ChannelOptions& options,
                 Headroom& headroom, uint32_t earlier_ranks)
    : name_(std::move(name)),
      incarnation_id_(std::move(incarnation_id)),
      options_(options),
      headroom_(headroom.shared_from_this()),
      overhead_(headroom, options),
      queue_(std::in_place, options, earlier_ranks),
      admission_({options.capacity(), options.capacity_bytes()}),
      ballot_(options.ranks() * options.replicas()) {}

absl::StatusOr<Group*> Channel::FindGroup(const std::string& name) {
  for (Group& group : queue_->groups()) {
    if (group.name() == name) return &group;
  }
  return UnknownName("group", name, {options_.groups().begin(), options_.groups().end()});
}

absl::Status Channel::Admit() {
  HEADRACE_RETURN_IF_ERROR(closed_);
  if (members_.size() >= kMaxClientsPerChannel) {
    return absl::ResourceExhaustedError(absl::StrCat("it has reached the limit of ",
                                                     kMaxClientsPerChannel,
                                                     " attached producers and consumers"));
  }
  if (arena_ && !abandoned_) return absl::OkStatus();
  HEADRACE_RETURN_IF_ERROR(OpenArena());
  abandoned_ = false;
  if (queue_->exhausted()) arena_->Retire();
  return absl::OkStatus();
}

void Channel::Add(Member& member) {
  members_.push_back(&member);
  member.attached_ = true;
  outlook_.reset();
}

void Channel::Remove(Member& member) {
  std::erase(members_, &member);
  member.attached_ = false;
  watchful_.Set(member, false);
  CountWaiting(member, false);
  outlook_.reset();
  if (members_.empty()) busy_bytes_ = 0;
  Touch();
}

Channel::Usage Channel::ReviewUsage(Duration abandon_after) {
  if (!damage().ok()) return {};
  Usage usage = {.finished = queue_->exhausted(), .state_bytes = overhead_.standing_bytes()};
  if (members_.empty()) usage.idle_since = last_client_;
  if (usage.finished) return usage;
  usage.abandoned = usage.idle_since && Clock::now() - last_client_ >= abandon_after;
  usage.reserved_bytes = usage.abandoned ? queue_->stored().bytes : capacity().bytes;
  if (usage.abandoned && !std::exchange(abandoned_, true)) arena_->Retire();
  return usage;
}

bool Channel::Starving() {
  return queue_->Stalled() && std::ranges::all_of(queue_->groups(), &Group::HasTakenAll);
}

Amount Channel::Occupied() {
  uint64_t room = overhead_.Places(admission_.largest_bytes());
  if (room == 0 && Starving()) room = 1;
  const Amount stored = queue_->stored();
  const uint64_t places = capacity().batches;
  return {std::max(stored.batches, places - std::min(places, room)), stored.bytes};
}

bool Channel::Crowded(uint32_t slot) {
  if (!overhead_.Crowded()) return false;
  const Turns* turns = queue_->turns();
  const bool has_turn = turns == nullptr || (turns->due() != nullptr && turns->due()->slot == slot);
  return !has_turn || !Starving();
}

bool Channel::WantsToGrow(uint64_t batch_bytes) const {
  const uint64_t share = capacity().bytes / options_.ranks();
  // If memory was short, it is not asked for again at each batch.
  return options_.max_capacity_bytes() > 0 && batch_bytes > share / kRoundsOfRoom &&
         (batch_bytes > share || batch_bytes > grown_for_bytes_ + grown_for_bytes_ / 2);
}

absl::Status Channel::Grow(uint64_t capacity_bytes, uint64_t batch_bytes) {
  const uint64_t before = capacity().bytes;
  grown_for_bytes_ = std::max(grown_for_bytes_, batch_bytes);
  if (capacity_bytes <= before || !closed_.ok()) return absl::OkStatus();
  admission_.Resize(capacity_bytes);
  if (const absl::Status status = OpenArena(); !status.ok()) {
    admission_.Resize(before);
    return status;
  }
  LOG(INFO) << "Channel " << name_ << " has grown to " << FormatBytes(capacity_bytes)
            << ", for batches of " << FormatBytes(batch_bytes);
  Settle();
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Block>> Channel::Allocate(size_t size) {
  if (auto block = arena_->Allocate(size)) return block;
  HEADRACE_RETURN_IF_ERROR(OpenArena());
  if (auto block = arena_->Allocate(size)) return block;
  return absl::ResourceExhaustedError(absl::StrCat(FormatBytes(size), " do not fit in an arena"));
}

absl::Status Channel::Accept(const std::string& producer_id, Payload payload, BatchExtras extras) {
  const uint64_t bytes = payload.layout.charged_bytes;
  if (log_.open()) {
    stored::Event event;
    stored::Accepted& accepted = *event.mutable_accepted();
    accepted.set_producer_id(producer_id);
    accepted.mutable_batch()->set_sequence(queue_->next_sequence());
    accepted.mutable_batch()->set_charged_bytes(bytes);
    *accepted.mutable_header() = *payload.header;
    accepted.set_state(extras.state);
    accepted.set_state_index(extras.state_index);
    accepted.set_round_batches(extras.round_batches);
    HEADRACE_RETURN_IF_ERROR(Record(std::move(event), &payload));
    payload.log_segment = log_.current();
  }
  if (observer_) observer_(name_, queue_->next_sequence(), payload, *headroom_);
  auto kept = overhead_.Keep(std::move(payload), extras.state.size());
  if (!extras.state.empty() && overhead_.Overdrawn()) arena_->Cool();
  queue_->Accept(producer_id, bytes, std::move(kept), std::move(extras));
  pushed_ = true;
  return absl::OkStatus();
}

absl::Status Channel::PutProducer(stored::Producer record) {
  if (log_.open()) {
    stored::Event event;
    *event.mutable_producer() = record;
    HEADRACE_RETURN_IF_ERROR(Record(std::move(event)));
  }
  overhead_.KeepEnding(record.state().size());
  queue_->PutProducer(std::move(record));
  return absl::OkStatus();
}

absl::Status Channel::Abort(const std::string& reason) {
  stored::Event event;
  event.set_aborted(reason);
  HEADRACE_RETURN_IF_ERROR(Record(event));
  queue_->Abort(reason);
  return absl::OkStatus();
}

absl::Status Channel::Load(stored::Load load) {
  if (arena_->retired()) HEADRACE_RETURN_IF_ERROR(OpenArena());
  // What the load's own request has acknowledged must reach the log before the load does.
  Sweep();
  queue_->Plan(load);
  stored::Event event;
  *event.mutable_load() = std::move(load);
  HEADRACE_RETURN_IF_ERROR(Record(event));
  if (!event.load().in_place()) {
    const std::string summary = Summarise(event.load().state());
    LOG(INFO) << "Channel " << name_ << " is moved to " << summary;
    const absl::Status rewound =
        MakeError(Reason::kRewound,
                  absl::StrCat("a trainer has moved channel ", Quote(name_), " to ", summary));
    for (Member* member : members()) {
      if (member->role() == Member::Role::kProducer) member->End(rewound);
    }
    last_detach_.clear();
  }
  queue_->Load(event.load());
  return absl::OkStatus();
}

uint64_t Channel::TakeDropToTell(uint32_t ended_epoch) {
  const std::optional<Queue::Drop> drop = queue_->first_drop();
  return drop && drop->epoch <= ended_epoch && !std::exchange(drop_told_, true) ? drop->batches : 0;
}

void Channel::Settle(Member* actor) {
  if (actor == nullptr) outlook_.reset();
  FollowThrough(actor);
}

void Channel::FollowThrough(Member* actor) {
  if (const auto drop = queue_->first_drop(); drop && !std::exchange(drop_logged_, true)) {
    LOG(WARNING) << "Channel " << name_ << " has dropped " << drop->batches
                 << " batches that filled no round at the end of epoch " << drop->epoch
                 << ", as remainder=drop says. Later ones are only counted";
  }
  Sweep();
  if (queue_->exhausted()) {
    if (arena_) arena_->Retire();
    if (members_.empty()) arena_.reset();
  } else if (arena_->abandoned_bytes() >
             std::min({capacity().bytes / 2, headroom_->size() / 16, 64 * kMiB})) {
    // Only the kernel can tell when those ranges are unused. If no arena can be
    // opened, this one still serves.
    OpenArena().IgnoreError();
  }
  const auto stalled = [this] {
    mutex.AssertHeld();
    return queue_->Stalled();
  };
  if (Turns* turns = queue_->turns(); turns != nullptr && !draining_) {
    admission_.Serve(Occupied(), *turns, options_.ranks(), stalled);
  } else if (!draining_) {
    admission_.Serve(Occupied(), stalled);
  }
  overhead_.Review(capacity().bytes, admission_.reserved().batches, queue_->roster().state_bytes());
  busy_bytes_.store(members_.empty() || queue_->exhausted() ? 0 : capacity().bytes,
                    std::memory_order_relaxed);
  if (std::exchange(pushed_, false)) last_push_ = Clock::now();
  WakeMembers(actor);
}

void Channel::WakeMembers(Member* actor) {
  const auto review = [&](Member* member) {
    mutex.AssertHeld();
    if (member != actor) Review(*member, /*acting=*/false);
  };
  const Outlook outlook = {queue_->supply(),    arena_id_,     queue_->open(),
                           queue_->exhausted(), has_unaware(), FullBecauseOf(most_held_)};
  const bool concerns_all = std::exchange(outlook_, outlook) != outlook || outlook.may_deadlock;
  if (concerns_all) most_held_ = {};
  while (const Account* account = admission_.TakeChanged()) review(account->member);
  for (Group& group : queue_->groups())
    group.Rouse(outlook.supply, [&](const Reader& reader) { review(reader.member); });
  if (concerns_all) {
    for (Member* member : members_) review(member);
  } else {
    for (Member* next = watchful_.front(); next != nullptr;)
      review(std::exchange(next, watchful_.After(*next)));
  }
  if (actor != nullptr && actor->attached_) Review(*actor, /*acting=*/true);
}

void Channel::Review(Member& member, bool acting) {
  member.WakeIfNeeded(acting);
  watchful_.Set(member, member.Watchful());
  most_held_ = Most(most_held_, member.HeldWhileWaiting());
  CountWaiting(member, member.Waiting());
}

void Channel::CountWaiting(Member& member, bool waiting) {
  if (std::exchange(member.counted_as_waiting_, waiting) == waiting) return;
  WaitMeter& meter = member.role() == Member::Role::kProducer ? blocked_ : starved_;
  meter.SetWaiters(meter.waiters() + (waiting ? 1 : -1), Clock::now());
}

void Channel::Close(const absl::Status& status) {
  closed_ = status;
  for (Member* member : members()) member->End(status);
  log_.Seal();
  WakeWriter();
  for (Group& group : queue_->groups()) group.Stop();
  Settle();
}

v1::Channel Channel::Describe() const {
  const Time now = Clock::now();
  v1::Channel info;
  info.set_name(name_);
  info.set_incarnation_id(incarnation_id_);
  queue_->Describe(&info);
  info.mutable_options()->set_capacity_bytes(capacity().bytes);
  info.set_reserved_bytes(admission_.reserved().bytes);
  info.set_headers_full(overhead_.Places(admission_.largest_bytes()) == 0);
  info.set_redelivered_batches(redelivered_);
  info.set_push_blocked_seconds(Seconds(blocked_.Total(now)));
  info.set_pop_starved_seconds(Seconds(starved_.Total(now)));
  if (last_push_) info.set_seconds_since_last_push(Seconds(now - *last_push_));
  info.set_last_detach(last_detach_);
  info.set_arena_id(arena_id_);
  if (!damage().ok()) {
    info.set_exhausted(false);
    info.set_state(v1::CHANNEL_STATE_DAMAGED);
    info.set_state_detail(closed_.message());
  } else if (writing_since_ && now - *writing_since_ > kSlowWrite && !queue_->aborted()) {
    info.set_state_detail(absl::StrFormat("its clients have waited %.0f s for the disk under %s",
                                          Seconds(now - *writing_since_), log_.folder().string()));
  }
  for (const Member* member : members_) member->Describe(&info);
  return info;
}

absl::Status Channel::OpenArena() {
  // Beside a full queue there is room for views that outlive their acknowledgement.
  // Small batches, however many, are not rounded up to pages.
  const uint64_t rounding = std::min((options_.capacity() + 16) * (kFreeOverheadBytes + PageSize()),
                                     capacity().bytes / 8 + 16 * kMiB);
  const uint64_t full = capacity().bytes + rounding;
  HEADRACE_ASSIGN_OR_RETURN(auto fresh,
                            Arena::Create(arena_id_ + 1, full + capacity().bytes,
                                          {capacity().bytes, full + 32 * kMiB}, *headroom_));
  if (arena_) arena_->Retire();
  arena_ = std::move(fresh);
  ++arena_id_;
  return absl::OkStatus();
}

}  // namespace headrace::server
