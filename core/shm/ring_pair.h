#ifndef HEADRACE_CORE_SHM_RING_PAIR_H_
#define HEADRACE_CORE_SHM_RING_PAIR_H_

#include <memory>

#include "absl/status/statusor.h"
#include "core/base/file.h"
#include "core/link/link.h"
#include "core/shm/ring.h"

namespace headrace {

// What a client sends on the daemon's Unix socket for a pair of rings. The answer has their ticket
// and their memory, and the connection stays open as the bell.
inline constexpr char kRingRequest[] = "rings";

// One end of a stream's two rings, and of the socket by which each end wakes the other if it
// sleeps.
class RingPair final : public Link {
 public:
  enum class End { kClient, kDaemon };
  // Whether the batches go to the daemon. They have the larger ring.
  enum class Flow { kPush, kPop };

  static const size_t kMemoryBytes;

  static absl::StatusOr<Descriptor> CreateMemory();
  static absl::StatusOr<std::unique_ptr<Mapping>> Map(const Descriptor& memory);

  RingPair(End end, Flow flow, std::unique_ptr<Mapping> memory, Descriptor bell);

  absl::StatusOr<std::optional<IncomingMessage>> Next(Lander) override { return reader_.Next(); }
  size_t held_bytes() const override { return reader_.gathered_bytes(); }
  bool ready() const override { return writer_.idle(); }
  absl::Status Send(OutgoingMessage message) override;
  // It also wakes the other end if that waits for the room that Next() has made.
  absl::Status Flush() override;
  bool Close() override { return false; }
  int bell() const override { return bell_.get(); }
  bool MaySleep(bool reads) override;
  bool Awake(bool rung) override;

 private:
  struct Header;

  Header& header() const;
  std::span<std::byte> BytesOf(bool large) const;

  const size_t own_;  // An index into the header.
  const std::unique_ptr<Mapping> memory_;
  const Descriptor bell_;
  RingWriter writer_;
  RingReader reader_;
};

}  // namespace headrace

#endif  // HEADRACE_CORE_SHM_RING_PAIR_H_
