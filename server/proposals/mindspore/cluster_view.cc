#include "server/proposals/mindspore/cluster_view.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/status.h"
#include "server/proposals/mindspore/judging.h"

namespace headrace::server::mindspore {
namespace {

absl::StatusOr<ClusterView> ViewOf(const std::map<uint32_t, const RankProfile*>& ranks) {
  for (const auto& [id, rank] : ranks) {
    const absl::Status failure = FailureOf(rank->mindspore->cluster);
    if (!failure.ok()) return FailedPrecondition(failure.message());
  }
  ClusterView view{.shape = IfRead(ranks.begin()->second->mindspore->cluster)->shape};
  for (uint32_t id = 0; id < view.shape.ranks; ++id) {
    const auto found = ranks.find(id);
    if (found == ranks.end()) {
      return Lacks(absl::StrCat("the cluster files of all ", view.shape.ranks,
                                " ranks, with no device id chosen; rank ", id, " is missing"));
    }
    const RankProfile& rank = *view.ranks.emplace_back(found->second);
    const Cluster& cluster = view.times(id);
    if (cluster.shape != view.shape) {
      return Lacks(absl::StrCat("cluster files of one run; the name of rank ", id,
                                "'s gives another mode or size"));
    }
    const double busy_ms = cluster.steady.computation_ms + cluster.steady.communication_ms;
    view.step_ms += std::max(rank.figures.step_ms.value_or(0), busy_ms) / view.shape.ranks;
  }
  return view;
}

}  // namespace

void ClusterView::SetGain(double ms, Finding& finding) const {
  finding.gain_ms = std::clamp(ms, 0.0, step_ms);
  finding.gain_pct = Percent(*finding.gain_ms, step_ms);
}

absl::StatusOr<std::vector<ClusterView>> FindClusters(const Profile& profile) {
  std::vector<const RankProfile*> members;
  std::set<uint32_t> ids;
  for (const RankProfile& rank : profile.ranks) {
    if (!rank.mindspore || !rank.mindspore->cluster) continue;
    members.push_back(&rank);
    ids.insert(rank.rank);
  }
  if (members.empty()) return Lacks("MindSpore's cluster files, *_cluster_analyse_*.csv");
  std::map<std::string, std::map<uint32_t, const RankProfile*>> runs;
  for (const RankProfile* rank : members) {
    runs[ids.size() == members.size() ? "" : rank->mindspore->folder][rank->rank] = rank;
  }
  std::vector<ClusterView> views;
  absl::Status failure;
  for (const auto& [folder, ranks] : runs) {
    absl::StatusOr<ClusterView> view = ViewOf(ranks);
    failure.Update(view.status());
    if (view.ok()) views.push_back(*std::move(view));
  }
  if (views.empty()) return failure;
  return views;
}

}  // namespace headrace::server::mindspore
