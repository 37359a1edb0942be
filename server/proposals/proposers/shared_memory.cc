#include "absl/strings/str_cat.h"
#include "core/base/names.h"
#include "server/proposals/live/live.h"
#include "server/proposals/proposer.h"

namespace headrace::server {
namespace {

Findings Propose(const Profile& profile, const Thresholds&) {
  std::vector<Finding> findings;
  bool any_feed = false;
  for (const RankProfile& rank : profile.ranks) {
    if (!rank.live) return Lacks("a running job");
    for (const LiveRank::Feed& feed : rank.live->feeds) {
      any_feed = true;
      if (!feed.local_without_shared_memory) continue;
      findings.push_back(
          {.id = "transfer.shared_memory",
           .title = "A consumer on the daemon's host does not use shared memory",
           .evidence = absl::StrCat("Rank ", rank.rank, " gets every batch of channel ",
                                    Quote(feed.channel), " over TCP, which copies it twice more."),
           .action = "Leave transport at \"auto\". In a container, mount the daemon's --socket_dir "
                     "and set HEADRACE_SOCKET_DIR.",
           .ranks = {rank.rank}});
    }
  }
  if (!any_feed)
    return Lacks("a consumer that is tied to the job, as in client.consumer(..., job=job)");
  return findings;
}

const bool kRegistered = RegisterProposer(
    {"shared_memory", "A local consumer that gets its batches over TCP", &Propose});

}  // namespace

}  // namespace headrace::server
