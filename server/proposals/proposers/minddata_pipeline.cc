#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/proposals/mindspore/judging.h"
#include "server/proposals/proposer.h"

namespace headrace::server::mindspore {
namespace {

constexpr size_t kMaxOperatorsShown = 20;

double UsagePct(const PipelineOperator& op) { return op.usage_pct.value_or(0); }

double FullestInputPct(const Pipeline& pipeline, const PipelineOperator& op) {
  double fullest = 0;
  for (const size_t child : op.children) fullest = std::max(fullest, UsagePct(pipeline[child]));
  return fullest;
}

bool ConsumerWaits(const RankProfile& rank, const Thresholds& thresholds) {
  if (const Queue* host = IfSampled(rank.mindspore->host_queue))
    return IsStarved(*host, thresholds);
  return Percent(SlowGapMs(rank, thresholds).value_or(0), rank.figures.step_ms.value_or(0)) >=
         thresholds.moderate_pct;
}

// In MindInsight's order: sources, and then inner operators, each from the file's end.
std::vector<const PipelineOperator*> SlowOperators(const Pipeline& pipeline, bool consumer_waits,
                                                   const Thresholds& thresholds) {
  std::vector<const PipelineOperator*> sources;
  std::vector<const PipelineOperator*> inner;
  bool healthy = true;
  for (auto op = pipeline.rbegin(); op != pipeline.rend(); ++op) {
    const double input_pct = FullestInputPct(pipeline, *op);
    if (op->root && !op->usage_pct) {
      // With no queue of its own, a slow root looks like a busy device unless the consumer waits.
      if (!consumer_waits || op->children.empty() || input_pct < thresholds.pipeline_healthy_pct)
        continue;
      inner.push_back(&*op);
    } else if (op->children.empty()) {
      if (RoundValue(UsagePct(*op)) < thresholds.pipeline_leaf_pct) sources.push_back(&*op);
    } else if (RoundValue(input_pct - UsagePct(*op)) > thresholds.pipeline_gap_pct) {
      inner.push_back(&*op);
    }
    healthy &= RoundValue(UsagePct(*op)) >= thresholds.pipeline_healthy_pct;
  }
  if (healthy) return {};
  sources.insert(sources.end(), inner.begin(), inner.end());
  return sources;
}

absl::string_view AdviceFor(const PipelineOperator& op) {
  if (op.type == "generator") {
    return "raise num_parallel_workers of GeneratorDataset, speed up its Python, or convert the "
           "data to MindRecord";
  }
  if (op.type == "map")
    return "raise num_parallel_workers of map(), and replace Python transforms with built-in ones";
  if (op.type == "batch")
    return "raise prefetch_size with mindspore.dataset.config.set_prefetch_size()";
  if (op.children.empty())
    return "raise num_parallel_workers of the dataset, or read it from faster storage";
  return "raise num_parallel_workers if the operator has it, or do its work offline";
}

Finding Describe(const Pipeline& pipeline, const std::vector<const PipelineOperator*>& slow) {
  Finding finding{.id = "input.pipeline"};
  std::vector<std::string> sentences;
  std::vector<std::pair<absl::string_view, std::string>> names_by_advice;
  for (const PipelineOperator* op :
       std::span(slow).first(std::min<size_t>(slow.size(), kMaxOperatorsShown))) {
    std::string& sentence = sentences.emplace_back(op->name);
    if (op->workers > 0)
      absl::StrAppend(&sentence, " (", op->workers, op->workers == 1 ? " worker)" : " workers)");
    if (op->usage_pct) {
      absl::StrAppend(&sentence, " keeps its output queue ", Pct(*op->usage_pct), " full");
      finding.figures.push_back({"output_queue_usage_pct", RoundPct(*op->usage_pct), op->name});
    } else {
      absl::StrAppend(&sentence,
                      op->root ? " leaves the consumer waiting" : " has no output queue samples");
    }
    if (!op->children.empty()) {
      absl::StrAppend(&sentence, " while its input is ", Pct(FullestInputPct(pipeline, *op)),
                      " full");
      finding.figures.push_back(
          {"input_queue_usage_pct", RoundPct(FullestInputPct(pipeline, *op)), op->name});
    }
    const auto same = std::ranges::find(names_by_advice, AdviceFor(*op),
                                        [](const auto& pair) { return pair.first; });
    if (same == names_by_advice.end()) {
      names_by_advice.emplace_back(AdviceFor(*op), op->name);
    } else {
      absl::StrAppend(&same->second, ", ", op->name);
    }
  }
  if (slow.size() > kMaxOperatorsShown)
    sentences.push_back(absl::StrCat(slow.size() - kMaxOperatorsShown, " more are slow"));
  finding.title =
      slow.size() == 1
          ? absl::StrCat(slow[0]->name, " is the data pipeline's likely bottleneck")
          : absl::StrCat(slow.size(), " operators are the data pipeline's likely bottlenecks");
  finding.evidence = absl::StrCat(absl::StrJoin(sentences, ". "), ".");
  for (const auto& [advice, names] : names_by_advice) {
    absl::StrAppend(&finding.action, finding.action.empty() ? "" : " ", "For ", names, ": ", advice,
                    ".");
  }
  return finding;
}

RankFindings Judge(const RankProfile& rank, const Thresholds& thresholds) {
  const Input<Pipeline>& pipeline = rank.mindspore->pipeline;
  if (!pipeline) return std::nullopt;
  if (!pipeline->ok()) return pipeline->status();
  const auto slow = SlowOperators(**pipeline, ConsumerWaits(rank, thresholds), thresholds);
  if (slow.empty()) return std::vector<Finding>();
  Finding finding = Describe(**pipeline, slow);
  const Queue* host = IfSampled(rank.mindspore->host_queue);
  const Queue* device = IfSampled(rank.mindspore->device_queue);
  if ((host && !IsStarved(*host, thresholds)) || (device && device->empty == 0)) {
    absl::StrAppend(&finding.evidence,
                    " Batches are mostly ready in time, so this does not hold the step back yet.");
  } else {
    ChargeGap(rank, thresholds, finding);
  }
  return std::vector<Finding>{std::move(finding)};
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  return JudgeRanks(profile, "MindSpore's minddata_pipeline_raw_*.csv or pipeline_profiling_*.json",
                    [&](const RankProfile& rank) { return Judge(rank, thresholds); });
}

const bool kRegistered = RegisterProposer(
    {"minddata_pipeline", "The slow operators of a MindSpore data pipeline", &Propose});

}  // namespace
}  // namespace headrace::server::mindspore
