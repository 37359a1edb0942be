#include "core/shm/ring_pair.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "core/base/status.h"

namespace headrace {
namespace {

constexpr size_t kHeaderBytes = 4 * kKiB;
constexpr size_t kLargeBytes = 4 * kLinkMessageBytes;
constexpr size_t kSmallBytes = 64 * kKiB;

constexpr uint32_t kWantsMessage = 1;
constexpr uint32_t kWantsRoom = 2;

}  // namespace

const size_t RingPair::kMemoryBytes = kHeaderBytes + kLargeBytes + kSmallBytes;

// Each is by the end that writes, or that sleeps.
struct RingPair::Header {
  RingCounts counts[2];
  struct {
    alignas(64) std::atomic<uint32_t> wants;
  } sleepers[2];
};

absl::StatusOr<Descriptor> RingPair::CreateMemory() {
  return CreateSealedMemory("headrace-rings", kMemoryBytes);
}

absl::StatusOr<std::unique_ptr<Mapping>> RingPair::Map(const Descriptor& memory) {
  struct stat facts{};
  if (fstat(memory.get(), &facts) != 0 || std::cmp_not_equal(facts.st_size, kMemoryBytes))
    return FailedPrecondition("the rings have another layout");
  return Mapping::Create(memory.get(), kMemoryBytes, Mapping::Mode::kShared);
}

RingPair::RingPair(End end, Flow flow, std::unique_ptr<Mapping> memory, Descriptor bell)
    : own_(static_cast<size_t>(end)),
      memory_(std::move(memory)),
      bell_(std::move(bell)),
      writer_(header().counts[own_], BytesOf((end == End::kClient) == (flow == Flow::kPush))),
      reader_(header().counts[1 - own_], BytesOf((end == End::kClient) != (flow == Flow::kPush))) {}

absl::Status RingPair::Send(OutgoingMessage message) {
  writer_.Start(std::move(message));
  return Flush();
}

absl::Status RingPair::Flush() {
  HEADRACE_ASSIGN_OR_RETURN(const bool wrote, writer_.Flush());
  const uint32_t news = (wrote ? kWantsMessage : 0) | (reader_.TakeFreed() ? kWantsRoom : 0);
  std::atomic<uint32_t>& wants = header().sleepers[1 - own_].wants;
  // A bell that is full has rung already, and one whose peer has gone is noticed by its sleeper.
  if ((wants & news) != 0 && wants.exchange(0) != 0)
    send(bell_.get(), "!", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  return absl::OkStatus();
}

bool RingPair::MaySleep(bool reads) {
  header().sleepers[own_].wants = (reads ? kWantsMessage : 0) | (writer_.idle() ? 0 : kWantsRoom);
  return !(reads && reader_.CanGoOn()) && !writer_.CanGoOn();
}

bool RingPair::Awake(bool rung) {
  header().sleepers[own_].wants.store(0, std::memory_order_relaxed);
  if (!rung) return true;
  char sound = 0;
  const ssize_t heard = recv(bell_.get(), &sound, 1, MSG_DONTWAIT);
  return heard > 0 || (heard < 0 && (errno == EAGAIN || errno == EINTR));
}

RingPair::Header& RingPair::header() const {
  static_assert(sizeof(Header) <= kHeaderBytes);
  return *reinterpret_cast<Header*>(memory_->bytes().data());
}

std::span<std::byte> RingPair::BytesOf(bool large) const {
  return large ? memory_->bytes().subspan(kHeaderBytes, kLargeBytes)
               : memory_->bytes().last(kSmallBytes);
}

}  // namespace headrace
