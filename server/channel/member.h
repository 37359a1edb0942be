#ifndef HEADRACE_SERVER_CHANNEL_MEMBER_H_
#define HEADRACE_SERVER_CHANNEL_MEMBER_H_

#include "absl/status/status.h"
#include "headrace/v1/channel.pb.h"
#include "server/base/chain.h"
#include "server/channel/amount.h"

namespace headrace::server {

// An attached producer or consumer. Every call is made under the channel's mutex.
class Member {
 public:
  enum class Role { kProducer, kConsumer };

  virtual ~Member() = default;
  virtual Role role() const = 0;
  // Has its stream served if there is anything to do. One that is `acting` made the change itself,
  // so what it has to say will be collected anyway.
  virtual void WakeIfNeeded(bool acting) = 0;
  // Whether any change to the channel could concern it. Only its own acts may make this true.
  virtual bool Watchful() const { return false; }
  // What a consumer that waits has yet to acknowledge, which may come to keep a producer out. Only
  // its own acts may raise it.
  virtual Amount HeldWhileWaiting() const { return {}; }
  // Leaves the channel, and ends its stream with `status`.
  virtual void End(absl::Status status) = 0;
  // Blocked in a push, or starved in a pop.
  virtual bool Waiting() const = 0;
  // Whether stopping the daemon now would cost it data.
  virtual bool Busy() const = 0;
  virtual void Describe(v1::Channel* channel) const = 0;

 private:
  friend class Channel;

  ChainLink<Member> watch_link_;
  bool counted_as_waiting_ = false;
  bool attached_ = false;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_MEMBER_H_
