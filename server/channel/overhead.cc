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
  CountedPayload(Payload payload, uint64_t bytes, uint64_t& total)
      : Payload(std::move(payload)), bytes(bytes), total(total) {
    total += bytes;
  }
  CountedPayload(const CountedPayload&) = delete;
  ~CountedPayload() { total -= bytes; }

  const uint64_t bytes;
  uint64_t& total;
};

}  // namespace

Overhead::Overhead(Headroom& headroom, const v1::ChannelOptions& options)
    : bookkeeping_bytes_(kQueuedBytes + kReaderBytes * options.groups_size() * ReplicasOf(options)),
      draw_(headroom),
      capacity_bytes_(options.capacity_bytes()) {}

std::shared_ptr<const Payload> Overhead::Keep(Payload payload, uint64_t state_bytes) {
  const uint64_t size = payload.block->size() + state_bytes;
  uint64_t bytes = bookkeeping_bytes_ + size - std::min(size, payload.layout.charged_bytes);
  if (!payload.shares_header)
    bytes += payload.header->ByteSizeLong() + kTensorSpecBytes * payload.header->tensors_size();
  batch_bytes_ = std::max(bytes, batch_bytes_.value_or(0) / 8 * 7);
  return std::make_shared<CountedPayload>(std::move(payload), bytes, bytes_);
}

void Overhead::Review(uint64_t capacity_bytes, uint64_t promised_batches) {
  capacity_bytes_ = capacity_bytes;
  // A sudden large header raises the guess for credit that was given on a smaller one.
  const uint64_t expected =
      std::min(bytes_ + promised_batches * batch_bytes_.value_or(kFirstGuessBytes),
               Limit(Headroom::Use::kComfort));
  draw_.Set(RoundUp(std::max(bytes_, expected), kDrawStepBytes));
}

uint64_t Overhead::Places() const {
  // The last quarter is for batches that cost more than those before them.
  const uint64_t limit = Limit(Headroom::Use::kComfort) / 4 * 3;
  return (limit - std::min(limit, bytes_)) / batch_bytes_.value_or(kFirstGuessBytes);
}

absl::Status Overhead::Check() const {
  const uint64_t available = std::max(2 * Assured(), draw_.Most(Headroom::Use::kNeed));
  if (bytes_ <= std::min(most_bytes(), available)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the names and shapes of its unacknowledged batches take ", FormatBytes(bytes_),
                   ", and its consumers want more before they acknowledge those. Raise ",
                   bytes_ > most_bytes() ? "capacity_bytes" : "the daemon's --memory_limit"));
}

uint64_t Overhead::Ceiling() const { return std::max(capacity_bytes_ / 2, kMinCeilingBytes); }

uint64_t Overhead::Assured() const { return std::max(capacity_bytes_ / 32, kMinAssuredBytes); }

uint64_t Overhead::Limit(Headroom::Use use) const {
  return std::clamp(draw_.Most(use), Assured(), Ceiling());
}

}  // namespace headrace::server
