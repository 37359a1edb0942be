#include <algorithm>
#include <numeric>

#include "core/base/status.h"
#include "server/proposals/mindspore/cluster_outliers.h"
#include "server/proposals/mindspore/cluster_view.h"
#include "server/proposals/mindspore/judging.h"
#include "server/proposals/proposer.h"

namespace headrace::server::mindspore {
namespace {

using Column = double ClusterTimes::*;

// A stage, or the whole cluster.
std::vector<uint32_t> RanksFrom(uint32_t first, uint32_t count) {
  std::vector<uint32_t> ranks(count);
  std::iota(ranks.begin(), ranks.end(), first);
  return ranks;
}

std::vector<uint32_t> StageRanks(const ClusterView& cluster, uint32_t stage) {
  const uint32_t size = cluster.shape.ranks / cluster.shape.stages;
  return RanksFrom(stage * size, size);
}

// From the files' average rows, as MindInsight has it.
double SharePct(const ClusterView& cluster, const std::vector<uint32_t>& ranks, Column column) {
  double part = 0;
  double whole = 0;
  for (const uint32_t rank : ranks) {
    const ClusterTimes& times = cluster.times(rank).average;
    part += times.*column;
    whole += times.computation_ms + times.communication_ms;
  }
  return Percent(part, whole);
}

double SteadyMs(const ClusterView& cluster, const std::vector<uint32_t>& ranks, Column column) {
  double sum = 0;
  for (const uint32_t rank : ranks) sum += cluster.times(rank).steady.*column;
  return sum / ranks.size();
}

// Completes a finding about time in which `ranks` only communicate.
Finding Weigh(const ClusterView& cluster, std::vector<uint32_t> ranks, Column column,
              const std::string& subject, const Thresholds& thresholds, Finding finding) {
  const double share_pct = SharePct(cluster, ranks, column);
  const double exposed_ms = SteadyMs(cluster, ranks, column);
  absl::StrAppend(&finding.evidence, " for ", Pct(share_pct), " of the time, against a limit of ",
                  Pct(thresholds.cluster_communication_pct), ". Past the warm-up step that is ",
                  Ms(exposed_ms), " a step.");
  double longest_computation_ms = 0;
  for (size_t rank = 0; rank < cluster.ranks.size(); ++rank) {
    longest_computation_ms =
        std::max(longest_computation_ms, cluster.times(rank).steady.computation_ms);
  }
  const double spare_ms = cluster.step_ms - longest_computation_ms;
  if (RoundValue(spare_ms) < RoundValue(exposed_ms)) {
    absl::StrAppend(&finding.evidence, " The step cannot fall below the ",
                    Ms(longest_computation_ms), " for which the busiest rank computes.");
  }
  cluster.SetGain(std::min(exposed_ms, spare_ms), finding);
  finding.figures = {{"share_pct", RoundPct(share_pct), subject},
                     {"threshold_pct", thresholds.cluster_communication_pct},
                     {"exposed_ms", RoundValue(exposed_ms), subject}};
  finding.ranks = std::move(ranks);
  return finding;
}

Finding Wording(ParallelMode mode) {
  constexpr char kAlone[] = "The ranks communicate with no computation running";
  if (mode == ParallelMode::kData) {
    return {
        .id = "communication.data_parallel",
        .title = "Exchanging gradients is not hidden behind computation",
        .evidence = kAlone,
        .action =
            "Split the gradients' all-reduce with "
            "set_auto_parallel_context(all_reduce_fusion_config=[...]) so "
            "that it overlaps the backward pass, or raise the batch size or accumulate gradients."};
  }
  if (mode == ParallelMode::kModel) {
    return {.id = "communication.model_parallel",
            .title = "The sharded model waits for communication",
            .evidence = kAlone,
            .action =
                "Give neighbouring operators matching shard() strategies, so that tensors are not "
                "redistributed "
                "between them, and keep each model-parallel group on one host."};
  }
  return {.id = "communication.between_stages",
          .title = "Pipeline stages wait for each other",
          .evidence = "The ranks only wait to receive from another stage",
          .action =
              "Raise the number of micro-batches in PipelineCell, and set the layers' "
              "pipeline_stage so that the "
              "stages take equally long."};
}

std::optional<Finding> FindExposedCommunication(const ClusterView& cluster,
                                                const Thresholds& thresholds) {
  const std::vector<uint32_t> ranks = RanksFrom(0, cluster.shape.ranks);
  const Column column = cluster.shape.mode == ParallelMode::kPipeline
                            ? &ClusterTimes::receive_ms
                            : &ClusterTimes::communication_ms;
  if (RoundPct(SharePct(cluster, ranks, column)) <= thresholds.cluster_communication_pct)
    return std::nullopt;
  return Weigh(cluster, ranks, column, "", thresholds, Wording(cluster.shape.mode));
}

std::optional<Finding> FindCollectivesInStage(const ClusterView& cluster,
                                              const Thresholds& thresholds) {
  if (cluster.shape.mode != ParallelMode::kPipeline) return std::nullopt;
  std::vector<double> shares_pct;
  for (uint32_t stage = 0; stage < cluster.shape.stages; ++stage) {
    shares_pct.push_back(
        SharePct(cluster, StageRanks(cluster, stage), &ClusterTimes::collective_ms));
  }
  const uint32_t stage = std::ranges::max_element(shares_pct) - shares_pct.begin();
  if (shares_pct[stage] <= thresholds.cluster_communication_pct) return std::nullopt;
  const std::string name = absl::StrCat("stage ", stage + 1);
  return Weigh(cluster, StageRanks(cluster, stage), &ClusterTimes::collective_ms, name, thresholds,
               {.id = "communication.within_stage",
                .title = absl::StrCat("The ranks of ", name, " wait for their collectives"),
                .evidence = absl::StrCat("In ", name, " a collective runs with no computation"),
                .action = "Give neighbouring operators of that stage matching shard() strategies, "
                          "or split them over "
                          "fewer ranks, and keep the stage's ranks on one host."});
}

std::optional<Finding> FindHeavyStage(const ClusterView& cluster, const Thresholds& thresholds) {
  if (cluster.shape.mode != ParallelMode::kPipeline) return std::nullopt;
  const uint32_t stage_size = cluster.shape.ranks / cluster.shape.stages;
  std::vector<double> work(cluster.shape.stages);
  for (const RankProfile* rank : cluster.ranks) {
    const Flops* flops = IfRead(rank->mindspore->flops);
    if (!flops || flops->work_millions == 0) return std::nullopt;
    work[rank->rank / stage_size] += flops->work_millions / stage_size;
  }
  const uint32_t stage = std::ranges::max_element(work) - work.begin();
  const double mean = std::accumulate(work.begin(), work.end(), 0.0) / work.size();
  const double excess_pct = Percent(work[stage] - mean, mean);
  if (excess_pct <= thresholds.cluster_deviation_pct) return std::nullopt;

  const std::string name = absl::StrCat("stage ", stage + 1);
  const double stage_ms =
      SteadyMs(cluster, StageRanks(cluster, stage), &ClusterTimes::computation_ms);
  const double mean_ms =
      SteadyMs(cluster, RanksFrom(0, cluster.shape.ranks), &ClusterTimes::computation_ms);
  Finding finding{
      .id = "compute.unbalanced_stages",
      .title = absl::StrCat("Pipeline ", name, " has more work than the others"),
      .evidence = absl::StrCat("Each of its ranks does ", Value(work[stage]), " million FLOPs, ",
                               Pct(excess_pct), " above the stages' mean, and computes for ",
                               Ms(stage_ms), " a step against a mean of ", Ms(mean_ms), "."),
      .action = absl::StrCat("Move layers out of ", name, ", which is pipeline_stage = ", stage,
                             " in the model's code."),
      .figures = {{"work_mflops", RoundValue(work[stage]), name},
                  {"above_mean_pct", RoundPct(excess_pct), name}},
      .ranks = StageRanks(cluster, stage)};
  if (stage_ms > mean_ms) cluster.SetGain(stage_ms - mean_ms, finding);
  return finding;
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  HEADRACE_ASSIGN_OR_RETURN(const std::vector<ClusterView> clusters, FindClusters(profile));
  std::vector<Finding> findings;
  absl::Status failure;
  for (const ClusterView& cluster : clusters) {
    for (const auto rule : {FindLateRank, FindSlowRank, FindSlowLinks, FindExposedCommunication,
                            FindCollectivesInStage, FindHeavyStage}) {
      if (std::optional<Finding> finding = rule(cluster, thresholds))
        findings.push_back(*std::move(finding));
    }
    for (const RankProfile* rank : cluster.ranks) {
      failure.Update(FailureOf(rank->mindspore->step_trace));
      failure.Update(FailureOf(rank->mindspore->flops));
      failure.Update(FailureOf(rank->mindspore->links));
    }
  }
  if (findings.empty() && !failure.ok()) return FailedPrecondition(failure.message());
  return findings;
}

const bool kRegistered = RegisterProposer(
    {"parallel",
     "Slow ranks and links, exposed communication and unbalanced stages in a MindSpore cluster",
     &Propose});

}  // namespace
}  // namespace headrace::server::mindspore
