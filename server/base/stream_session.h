#ifndef HEADRACE_SERVER_BASE_STREAM_SESSION_H_
#define HEADRACE_SERVER_BASE_STREAM_SESSION_H_

#include <functional>
#include <optional>

#include "absl/status/status.h"
#include "core/base/clock.h"
#include "core/wire/slice_codec.h"

namespace headrace::server {

// The daemon's side of a two-way stream, with no transport. One thread at a time
// makes the calls, and none of them waits. Destroying it ends the session.
class StreamSession {
 public:
  // Any thread may call this to have Digest() and Collect() called again soon.
  using Wake = std::function<void()>;

  virtual ~StreamSession() = default;

  // A Link carries its messages from now on.
  virtual void UseLink(Carriage) {}
  // See Link::Lander. It is asked once the last message is digested.
  virtual Targets Landing(size_t /*bytes*/) { return {}; }
  // The message's data must stay valid until Digest() has returned true.
  virtual void Receive(IncomingMessage message) = 0;
  // Works through the received message. False while that has to wait.
  virtual bool Digest() = 0;
  // No more will arrive, whether by a half-close or a lost connection.
  virtual void EndOfInput() = 0;
  // The daemon is about to end the stream for this cause, which is not the session's own.
  virtual void Refuse(const absl::Status&) {}
  // The next message to send. It is called after each Digest() and each message, as soon as the
  // stream could send another.
  virtual std::optional<OutgoingMessage> Collect() = 0;
  // Once set, the stream's status, to be sent when Collect() has no more.
  virtual std::optional<absl::Status> Outcome() = 0;
  // Called a few times a second.
  virtual void Tick(Time now) = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_BASE_STREAM_SESSION_H_
