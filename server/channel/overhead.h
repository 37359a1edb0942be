#ifndef HEADRACE_SERVER_CHANNEL_OVERHEAD_H_
#define HEADRACE_SERVER_CHANNEL_OVERHEAD_H_

#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "server/base/headroom.h"
#include "server/channel/payload.h"

namespace headrace::server {

// Bounds what a channel keeps beside its batches' data: headers, states, padding and bookkeeping.
// That comes from the daemon's headroom, though a little is assured whatever others take. It must
// outlive its payloads. Not thread-safe.
class Overhead {
 public:
  Overhead(Headroom& headroom, const v1::ChannelOptions& options);

  // The payload counts for as long as it lives.
  std::shared_ptr<const Payload> Keep(Payload payload, uint64_t state_bytes);
  // Brings its part of the headroom up to date, for what it keeps and the batches that have credit.
  void Review(uint64_t capacity_bytes, uint64_t promised_batches);

  // How many more batches may have credit, counting those that do.
  uint64_t Places() const;
  // Whether even those should wait, if consumers can free some.
  bool Crowded() const { return bytes_ > Limit(Headroom::Use::kPromise); }
  // RESOURCE_EXHAUSTED if no more may come in any case.
  absl::Status Check() const;
  // The most that it takes where memory is plenty.
  uint64_t most_bytes() const { return 2 * Ceiling(); }

 private:
  uint64_t Ceiling() const;
  uint64_t Assured() const;
  uint64_t Limit(Headroom::Use use) const;

  const uint64_t bookkeeping_bytes_;  // For each batch.
  Headroom::Draw draw_;
  uint64_t capacity_bytes_;
  uint64_t bytes_ = 0;
  // The most that a recent batch added to it.
  std::optional<uint64_t> batch_bytes_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_OVERHEAD_H_
