#ifndef HEADRACE_SERVER_PROPOSALS_SUMMARY_SUMMARIZE_H_
#define HEADRACE_SERVER_PROPOSALS_SUMMARY_SUMMARIZE_H_

#include <atomic>

#include "server/proposals/profile.h"
#include "server/proposals/trace/timeline.h"

namespace headrace::server {

// Fills all but `source`, and `rank` only if the timeline has one. Takes O(n log n) time. Once
// `cancelled` is set it returns early, and the result is to be thrown away.
RankProfile Summarize(Timeline timeline, const std::atomic<bool>& cancelled);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_SUMMARY_SUMMARIZE_H_
