#ifndef HEADRACE_SERVER_FLEET_MERGE_H_
#define HEADRACE_SERVER_FLEET_MERGE_H_

#include <string>

#include "headrace/v1/dump.pb.h"
#include "headrace/v1/job.pb.h"
#include "server/fleet/directory.h"

// Puts the daemons' answers together. `whole` starts as this daemon's own, marked as such, and each
// `part` is marked with its daemon before it is merged.
namespace headrace::server {

void Mark(v1::GetJobResponse& part, const std::string& daemon);
void Mark(v1::GetDumpStatusResponse& part, const std::string& daemon);
void Mark(v1::ListDumpsResponse& part, const std::string& daemon);
inline void Mark(v1::DeleteDumpsResponse&, const std::string&) {}

// The ranks of a daemon that has other `settings` are not up to date, whatever it says.
void Merge(v1::GetJobResponse& whole, v1::GetJobResponse& part, const v1::Snapshot& settings);
void Merge(v1::GetDumpStatusResponse& whole, v1::GetDumpStatusResponse& part,
           const v1::Snapshot& settings);
void Merge(v1::ListDumpsResponse& whole, v1::ListDumpsResponse& part, const v1::Snapshot&);
void Merge(v1::DeleteDumpsResponse& whole, v1::DeleteDumpsResponse& part, const v1::Snapshot&);

// Puts the ranks in order. Of those that have left, it keeps the ones of the current run that have
// not moved to another daemon. `run` is the latest that etcd knows.
void Finish(v1::GetJobResponse& whole, const std::string& run);
void Finish(v1::GetDumpStatusResponse& whole, const std::string& run);
void Finish(v1::ListDumpsResponse& whole, const std::string&);
inline void Finish(v1::DeleteDumpsResponse&, const std::string&) {}

// Adds what etcd says of the other daemons to a job in a list.
void AddPlacements(v1::Job& job, const Placements& others);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_FLEET_MERGE_H_
