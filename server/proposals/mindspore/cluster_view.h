#ifndef HEADRACE_SERVER_PROPOSALS_MINDSPORE_CLUSTER_VIEW_H_
#define HEADRACE_SERVER_PROPOSALS_MINDSPORE_CLUSTER_VIEW_H_

#include <vector>

#include "absl/status/statusor.h"
#include "server/proposals/mindspore/mindspore_rank.h"
#include "server/proposals/proposer.h"

namespace headrace::server::mindspore {

// All the ranks of one parallel run. It points into the profile.
struct ClusterView {
  ClusterShape shape;
  // By rank, from 0. Each has a cluster file that was read.
  std::vector<const RankProfile*> ranks;
  // The mean step, and no less than the mean of computation and communication.
  double step_ms = 0;

  const Cluster& times(size_t rank) const { return **ranks[rank]->mindspore->cluster; }
  // At most the step.
  void SetGain(double ms, Finding& finding) const;
};

// The ranks may lie in one folder or in several. If a rank occurs twice, each folder is a run of
// its own. FAILED_PRECONDITION, with what is missing, if no run is complete.
absl::StatusOr<std::vector<ClusterView>> FindClusters(const Profile& profile);

}  // namespace headrace::server::mindspore

#endif  // HEADRACE_SERVER_PROPOSALS_MINDSPORE_CLUSTER_VIEW_H_
