#ifndef HEADRACE_SERVER_PROPOSALS_SUMMARY_IDLE_SHARES_H_
#define HEADRACE_SERVER_PROPOSALS_SUMMARY_IDLE_SHARES_H_

#include "server/proposals/summary/linked_trace.h"
#include "server/proposals/summary/trace_summary.h"

namespace headrace::server {

// Shares out the device's idle time that the loader does not explain. Time in which the next work
// had already been launched is not the host's doing, and goes to nobody.
IdleShares ShareIdleTime(const LinkedTrace& trace);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_SUMMARY_IDLE_SHARES_H_
