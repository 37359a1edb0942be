#ifndef HEADRACE_CORE_LINK_LINK_H_
#define HEADRACE_CORE_LINK_LINK_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/wire/slice_codec.h"

namespace headrace {

// Carries a stream's messages in gRPC's place. No call waits, and an error is the other end's
// fault. Not thread-safe.
class Link {
 public:
  // Where a message's data of so many bytes belongs, or nothing if that is not known. The memory
  // must stay until that message has been handled, or the link has gone.
  using Lander = absl::FunctionRef<Targets(size_t bytes)>;

  virtual ~Link() = default;

  // Frees the last message, and returns the next if it is whole.
  virtual absl::StatusOr<std::optional<IncomingMessage>> Next(Lander lander) = 0;

  // The memory that it has taken for what has arrived, and is yet to be freed.
  virtual size_t held_bytes() const = 0;

  // Whether it takes another message. Flush() must follow those that are sent together.
  virtual bool ready() const = 0;
  virtual absl::Status Send(OutgoingMessage message) = 0;
  virtual absl::Status Flush() = 0;
  // Follows the last message. Returns whether that may yet be lost, unless the link stays and is
  // read until the other end has gone.
  virtual bool Close() = 0;

  // Readable when there may be news.
  virtual int bell() const = 0;
  // With kSocket, the bell is the data's own socket, and room shows as its being writable.
  virtual Carriage carriage() const { return Carriage::kBuffered; }
  // Asks to be woken for room to write in, and if `reads` for a message. False if there is news.
  virtual bool MaySleep(bool reads) = 0;
  // Whether it should be read now and then, even if the bell is silent. A socket that is short
  // of memory may be unable to gather as much as it was told to expect.
  virtual bool may_oversleep() const { return false; }
  // After a sleep, which the bell has ended if `rung`. False if the other end has gone.
  virtual bool Awake(bool rung) = 0;
};

inline Targets LandNowhere(size_t) { return {}; }

}  // namespace headrace

#endif  // HEADRACE_CORE_LINK_LINK_H_
