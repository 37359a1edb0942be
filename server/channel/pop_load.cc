// A consumer's part in loading a state.

#include "server/channel/pop_session.h"

namespace headrace::server {
namespace {

// How long the vote of a rank that has outlived another is held back. If its job is dying, it goes
// within that time. Otherwise only the other rank was started again, and the vote stands.
constexpr Duration kDoubtTime = std::chrono::seconds(20);

}  // namespace

absl::Status PopSession::ReceiveLoad() {
  const v1::PopRequest::Load& load = request_.load();
  if (load.offset_bytes() == 0) loading_state_.clear();
  if (load.number() == 0 || load.offset_bytes() != loading_state_.size() ||
      (load.last() && !request_.has_rewind())) {
    return InvalidArgument("a load needs a number, its parts in order, and a rewind with the last");
  }
  const uint64_t limit = channel_.options().producers() * (kMaxStateBytes + 2 * kMaxNoteBytes);
  if (loading_state_.size() + load.part().size() > limit + kMiB) {
    return InvalidArgument("the state is larger than any that its producers could give");
  }
  loading_state_ += load.part();
  if (!load.last()) return absl::OkStatus();
  if (channel_.disowned()) return ChannelClosed("it has been started afresh; attach again");

  Withdraw();
  load_ = load.number();
  v1::DataState state;
  absl::Status status = state.ParseFromString(std::exchange(loading_state_, {}))
                            ? CheckMayLoad(state)
                            : InvalidArgument("the state is cut short or damaged");
  if (!status.ok()) {
    Conclude(status);
    return absl::OkStatus();
  }
  stored::Loader loader;
  loader.set_token(token_);
  loader.set_number(load_);
  Group::CountAsTrainer(reader_);
  group_->SetLoading(reader_, true);
  channel_.ballot().Cast(reader_.lane, std::move(loader), std::move(state));
  for (PopSession* voter : Consumers()) {
    voter->channel_.mutex.AssertHeld();
    voter->ReviewVote(Clock::now());
  }
  Decide();
  return absl::OkStatus();
}

absl::Status PopSession::CheckMayLoad(const v1::DataState& state) const {
  if (!tracks_state_ || group_->readers(reader_.lane).size() > 1) {
    return FailedPrecondition(NoOnePlace(channel_.options().groups_size()));
  }
  HEADRACE_RETURN_IF_ERROR(CheckState(state, channel_.name()));
  HEADRACE_RETURN_IF_ERROR(channel_.queue().roster().CheckState(state));
  return channel_.arena()->retired() ? room_ : absl::OkStatus();
}

void PopSession::Tick(Time now) {
  MutexLock lock(channel_.mutex);
  if (channel_.log().has_steps()) channel_.WakeWriter();
  if (outcome_ || load_ == 0) return;
  const uint64_t roll_call = channel_.ballot().roll_call();
  ReviewVote(now);
  if (channel_.ballot().roll_call() != roll_call) channel_.Settle();
}

void PopSession::ReviewVote(Time now) {
  if (load_ == 0) return;
  if (reader_.outlived == 0) {
    doubted_until_.reset();
  } else if (!doubted_until_) {
    doubted_until_ = now + kDoubtTime;
  }
  channel_.ballot().Doubt(reader_.lane, doubted_until_ && now < *doubted_until_);
}

void PopSession::Decide() {
  if (!channel_.ballot().decided()) return;
  absl::StatusOr<stored::Load> load = channel_.ballot().Close(channel_.options().replicas());
  const absl::Status status = load.ok() ? channel_.Load(*std::move(load)) : load.status();
  for (PopSession* voter : Consumers()) {
    voter->channel_.mutex.AssertHeld();
    voter->Conclude(status);
  }
}

void PopSession::Conclude(const absl::Status& status) {
  if (status.ok()) {
    reader_.outlived = 0;
    lost_host_.reset();
    Restart();
  } else {
    v1::PopResponse::Refusal& refusal = refusal_.emplace();
    refusal.set_load(load_);
    refusal.set_code(status.raw_code());
    refusal.set_message(InContext(status).message());
  }
  Withdraw();
}

void PopSession::Withdraw() {
  if (std::exchange(load_, 0) != 0 && reader_.loading) channel_.ballot().Withdraw(reader_.lane);
  doubted_until_.reset();
  group_->SetLoading(reader_, false);
}

void PopSession::Restart() {
  if (tracks_state_) start_ = channel_.queue().ProgressAt(group_->ledger().NextFor(reader_.lane));
}

uint64_t PopSession::OwnLoad() const {
  const auto& loaders = channel_.queue().origin().loaders();
  const auto lane = static_cast<int>(reader_.lane);
  return lane < loaders.size() && loaders[lane].token() == token_ ? loaders[lane].number() : 0;
}

}  // namespace headrace::server
