#include "server/channel/overhead.h"

#include "absl/strings/str_cat.h"
#include "server/channel/options.h"

namespace headrace::server {
namespace {

// About what the queue keeps for a batch, a ledger for each of its readers, and a parsed header for
// each tensor.
constexpr uint64_t kQueuedBytes = 672;
constexpr uint64_t kReaderBytes = 96;
constexpr uint64_t kTensorSpecBytes = 192;
constexpr uint64_t kFirstGuessBytes = 64 * kKiB;
constexpr uint64_t kMinCeilingBytes = 8 * kMiB;
constexpr uint64_t kMinAssuredBytes = 32 * kKiB;
// All channels' threads share the headroom's counter, so most batches should leave it alone.
constexpr uint64_t kDrawStepBytes = 16 * kKiB;

struct CountedPayload : Payload {
  CountedPayload(Payload payload, Overhead::Kept own, Overhead::Kept& total)
      : Payload(std::move(payload)), own(own), total(total) {
    total.header_bytes += own.header_bytes;
    total.state_bytes += own.state_bytes;
  }
  CountedPayload(const CountedPayload&) = delete;
  ~CountedPayload() {
    total.header_bytes -= own.header_bytes;
    total.state_bytes -= own.state_bytes;
  }

  const Overhead::Kept own;
  Overhead::Kept& total;
};

}  // namespace

Overhead::Overhead(Headroom& headroom, const v1::ChannelOptions& options)
    : bookkeeping_bytes_(kQueuedBytes + kReaderBytes * options.groups_size() * ReplicasOf(options)),
      draw_(headroom),
      capacity_bytes_(options.capacity_bytes()) {}

std::shared_ptr<const Payload> Overhead::Keep(Payload payload, uint64_t state_bytes) {
  const uint64_t size = payload.block->size();
  uint64_t bytes = bookkeeping_bytes_ + size - std::min(size, payload.layout.charged_bytes);
  if (!payload.shares_header)
    bytes += payload.header->ByteSizeLong() + kTensorSpecBytes * payload.header->tensors_size();
  // A small state is free of charge.
  const uint64_t free = std::min(state_bytes, kFreeOverheadBytes);
  batch_bytes_ = std::max(bytes + state_bytes, batch_bytes_.value_or(0) / 8 * 7);
  const Kept own = {bytes + free, state_bytes - free + std::exchange(endings_bytes_, 0)};
  return std::make_shared<CountedPayload>(std::move(payload), own, kept_);
}

void Overhead::KeepEnding(uint64_t state_bytes) {
  // Epochs with no batch replace each other's states.
  endings_bytes_ = std::min(endings_bytes_ + state_bytes, standing_bytes_ + state_bytes);
}

void Overhead::Review(uint64_t capacity_bytes, uint64_t promised_batches,
                      uint64_t latest_state_bytes) {
  capacity_bytes_ = capacity_bytes;
  // A producer also has a state as of the last round that has gone.
  standing_bytes_ = 2 * latest_state_bytes;
  // A sudden large header raises the guess for credit that was given on a smaller one.
  const uint64_t expected =
      std::min(queued_bytes() + promised_batches * batch_bytes_.value_or(kFirstGuessBytes),
               Limit(Headroom::Use::kComfort));
  const uint64_t kept = Overdrawn() ? kept_.header_bytes : queued_bytes();
  draw_.Set(RoundUp(standing_bytes_ + std::max(kept, expected), kDrawStepBytes));
}

uint64_t Overhead::Places(uint64_t announced_bytes) const {
  // The last quarter is for batches that cost more than those before them.
  const uint64_t limit = Limit(Headroom::Use::kComfort) / 4 * 3;
  const uint64_t guess = std::clamp<uint64_t>(announced_bytes, kFirstGuessBytes, kMaxStateBytes);
  return (limit - std::min(limit, queued_bytes())) / batch_bytes_.value_or(guess);
}

absl::Status Overhead::Check() const {
  if (kept_.header_bytes > most_header_bytes()) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the names and shapes of its unacknowledged batches take ", FormatBytes(kept_.header_bytes),
        ", and its consumers want more before they acknowledge those. Raise capacity_bytes"));
  }
  const uint64_t unpaid =
      queued_bytes() + standing_bytes_ - std::min(kept_.state_bytes, capacity_bytes_);
  if (unpaid <= std::max(2 * Assured(), draw_.Most(Headroom::Use::kNeed))) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "its producers' latest states take ", FormatBytes(standing_bytes_),
      " and the headers and states of its unacknowledged batches ", FormatBytes(queued_bytes()),
      ", which is more than the daemon's --memory_limit leaves for those. Raise that"));
}

uint64_t Overhead::Ceiling() const { return std::max(capacity_bytes_ / 2, kMinCeilingBytes); }

uint64_t Overhead::Assured() const { return std::max(capacity_bytes_ / 32, kMinAssuredBytes); }

uint64_t Overhead::Limit(Headroom::Use use) const {
  const uint64_t most = draw_.Most(use);
  return std::clamp(most - std::min(most, standing_bytes_), Assured(), Ceiling());
}

}  // namespace headrace::server
