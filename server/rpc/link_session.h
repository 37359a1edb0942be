#ifndef HEADRACE_SERVER_RPC_LINK_SESSION_H_
#define HEADRACE_SERVER_RPC_LINK_SESSION_H_

#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/link/poll_loop.h"
#include "server/base/headroom.h"
#include "server/base/stream_session.h"

namespace headrace::server {

using StartSession =
    std::function<absl::StatusOr<std::unique_ptr<StreamSession>>(StreamSession::Wake)>;

// A link, with what its own buffers take.
struct LinkWithShares {
  std::vector<Headroom::Share> shares;
  std::unique_ptr<Link> link;
};

// Starts a session whose later messages go through `link`, on the thread of `loop`. The references
// must outlive it. The result stays with the gRPC stream, which carries no more messages but keeps
// all else: the checks of the caller, the limits, the keepalive and the final status.
absl::StatusOr<std::unique_ptr<StreamSession>> StartOnLink(LinkWithShares link, PollLoop& loop,
                                                           Headroom& headroom,
                                                           const StartSession& start,
                                                           StreamSession::Wake wake);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_LINK_SESSION_H_
