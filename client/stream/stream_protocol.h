#ifndef HEADRACE_CLIENT_STREAM_STREAM_PROTOCOL_H_
#define HEADRACE_CLIENT_STREAM_STREAM_PROTOCOL_H_

#include <filesystem>
#include <optional>

#include "absl/status/statusor.h"
#include "core/base/clock.h"
#include "core/wire/slice_codec.h"

namespace headrace {

// What a StreamDriver carries. The calls come one at a time, and all but Compose() from the
// driver's thread.
class StreamProtocol {
 public:
  virtual ~StreamProtocol() = default;

  // The first message of a new connection.
  virtual absl::StatusOr<OutgoingMessage> Attach() = 0;
  // After Attach(): where to ask for rings, or empty if this connection is to have none.
  virtual std::filesystem::path RingFolder() const { return {}; }
  // Likewise, how many bulk connections to ask for, at the address that answered GetStatus().
  virtual int BulkConnections() const { return 0; }
  // How asking for them has gone.
  virtual void NoteDial(const absl::Status& /*outcome*/) {}
  // A Link carries this connection's messages.
  virtual void UseLink(Carriage) {}
  // See Link::Lander.
  virtual Targets Landing(size_t /*bytes*/) { return {}; }
  // The next message, if any. Lowering `ask_again` sets a timer.
  virtual std::optional<OutgoingMessage> Compose(Time& ask_again) = 0;
  // An error ends the connection with that status.
  virtual absl::Status Handle(IncomingMessage message) = 0;
  // The connection has ended. Returns the pause before the next, or nothing to stop.
  virtual std::optional<Duration> Disconnected(const absl::Status& status) = 0;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_STREAM_PROTOCOL_H_
