#ifndef HEADRACE_SERVER_CHANNEL_OVERHEAD_H_
#define HEADRACE_SERVER_CHANNEL_OVERHEAD_H_

#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "server/base/headroom.h"
#include "server/channel/payload.h"

namespace headrace::server {

// Bounds what a channel keeps beside its batches' data: headers, padding, bookkeeping and
// producers' states. That comes from the daemon's headroom, though a little is assured whatever
// others take. It must outlive its payloads. Not thread-safe.
class Overhead {
 public:
  // What queued batches keep. The capacity has paid for their states, so those limit further credit
  // but never hold up a batch that has some.
  struct Kept {
    uint64_t header_bytes = 0;
    uint64_t state_bytes = 0;
  };

  Overhead(Headroom& headroom, const v1::ChannelOptions& options);

  // The payload counts for as long as it lives.
  std::shared_ptr<const Payload> Keep(Payload payload, uint64_t state_bytes);
  // A state that ends an epoch lives as long as the next epoch's rounds, so the next batch pays.
  void KeepEnding(uint64_t state_bytes);
  // Brings its part of the headroom up to date, with the batches that have credit and the
  // producers' latest states.
  void Review(uint64_t capacity_bytes, uint64_t promised_batches, uint64_t latest_state_bytes);

  // How many more batches may have credit, counting those that do. Before the first has come, it
  // goes by the largest that was announced.
  uint64_t Places(uint64_t announced_bytes) const;
  // Whether even those should wait, if consumers can free some.
  bool Crowded() const { return kept_.header_bytes > Limit(Headroom::Use::kPromise); }
  // Whether states that came on credit have passed that bound, so that the arena must give way.
  bool Overdrawn() const { return kept_.state_bytes > Limit(Headroom::Use::kPromise); }
  // RESOURCE_EXHAUSTED if no more may come in any case.
  absl::Status Check() const;

  // The most that headers take where memory is plenty.
  uint64_t most_header_bytes() const { return 2 * Ceiling(); }
  // What no consumer can free.
  uint64_t standing_bytes() const { return standing_bytes_; }

 private:
  uint64_t queued_bytes() const { return kept_.header_bytes + kept_.state_bytes; }
  uint64_t Ceiling() const;
  uint64_t Assured() const;
  uint64_t Limit(Headroom::Use use) const;

  const uint64_t bookkeeping_bytes_;  // For each batch.
  Headroom::Draw draw_;
  uint64_t capacity_bytes_;
  Kept kept_;
  uint64_t endings_bytes_ = 0;
  uint64_t standing_bytes_ = 0;
  // The most that a recent batch has added.
  std::optional<uint64_t> batch_bytes_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_OVERHEAD_H_
