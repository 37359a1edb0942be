#ifndef HEADRACE_SERVER_PROPOSALS_MINDSPORE_CLUSTER_OUTLIERS_H_
#define HEADRACE_SERVER_PROPOSALS_MINDSPORE_CLUSTER_OUTLIERS_H_

#include <optional>

#include "server/proposals/mindspore/cluster_view.h"
#include "server/proposals/proposer.h"

// The rules that compare a rank or a link with the mean. Each reports the worst case, and is silent
// unless every rank has its file.
namespace headrace::server::mindspore {

std::optional<Finding> FindLateRank(const ClusterView& cluster, const Thresholds& thresholds);
std::optional<Finding> FindSlowRank(const ClusterView& cluster, const Thresholds& thresholds);
std::optional<Finding> FindSlowLinks(const ClusterView& cluster, const Thresholds& thresholds);

}  // namespace headrace::server::mindspore

#endif  // HEADRACE_SERVER_PROPOSALS_MINDSPORE_CLUSTER_OUTLIERS_H_
