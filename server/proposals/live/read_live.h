#ifndef HEADRACE_SERVER_PROPOSALS_LIVE_READ_LIVE_H_
#define HEADRACE_SERVER_PROPOSALS_LIVE_READ_LIVE_H_

#include <span>

#include "server/activity/channel_history.h"
#include "server/jobs/rank_table.h"
#include "server/proposals/profile.h"

namespace headrace::server {

// The last `window_seconds` of each rank, and of the channels that they read. Those that other
// daemons have are in `elsewhere`.
Profile ReadLive(std::span<const RankTable::Timed> ranks, ChannelHistory& history,
                 std::span<const LiveChannel> elsewhere, double window_seconds);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_LIVE_READ_LIVE_H_
