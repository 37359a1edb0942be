#ifndef HEADRACE_SERVER_PROPOSALS_MINDSPORE_MINDSPORE_RANK_H_
#define HEADRACE_SERVER_PROPOSALS_MINDSPORE_MINDSPORE_RANK_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

// What MindSpore's profiler says of one device. Every number is finite and not negative.
namespace headrace::server {
namespace mindspore {

// Nothing if there is no such file, and the cause if it could not be read.
template <typename T>
using Input = std::optional<absl::StatusOr<T>>;

// Null unless it was read.
template <typename T>
const T* IfRead(const Input<T>& input) {
  return input && input->ok() ? &**input : nullptr;
}

struct StepTimes {
  double total_ms = 0;
  double interval_ms = 0;  // Before the forward pass.
  double passes_ms = 0;    // Forward and backward.
  double tail_ms = 0;      // After the backward pass; 0 for inference.
};

struct StepTrace {
  uint32_t steps = 0;
  // The file's average row, or `steady` if it has none. The total is above 0.
  StepTimes average;
  // This and the rest are means over the steps after the first, which warms up.
  StepTimes steady;
  double collectives_in_tail_ms = 0;
  std::string longest_in_tail;
  double longest_in_tail_ms = 0;
};

struct Queue {
  uint64_t samples = 0;
  uint64_t empty = 0;
  uint64_t full = 0;  // This and the next are of the host's queue only.
  std::optional<double> first_sample_time;
};

struct PipelineOperator {
  std::string name;  // Such as "Map_2".
  std::string type;  // In lower case, without "Op".
  uint32_t workers = 0;
  // How full its output queue is on average, if that was sampled.
  std::optional<double> usage_pct;
  bool root = false;
  std::vector<size_t> children;  // Places in the pipeline.
};
using Pipeline = std::vector<PipelineOperator>;

struct CpuUse {
  double busy_pct = 0;      // A whole number.
  uint32_t processors = 0;  // 0 if unknown.
};

enum class ParallelMode { kData, kModel, kPipeline };

// Communication counts only where no computation hides it.
struct ClusterTimes {
  double computation_ms = 0;
  double communication_ms = 0;
  double receive_ms = 0;  // This and the next are of pipelines only.
  double collective_ms = 0;
};

struct ClusterShape {
  ParallelMode mode = ParallelMode::kData;
  uint32_t stages = 1;
  uint32_t ranks = 1;  // A multiple of `stages`, above 0.

  bool operator==(const ClusterShape&) const = default;
};

struct Cluster {
  ClusterShape shape;
  ClusterTimes average;  // The file's last row.
  ClusterTimes steady;   // The mean of the steps after the first.
};

struct Flops {
  double work_millions = 0;
  double billions_per_second = 0;
};

// Between two different ranks, in the average step. Its time and size are above 0.
struct Link {
  std::string ends;  // Such as "0-1", numbered within their group.
  std::string type;
  double time_ms = 0;
  double size_kb = 0;
};

struct Advice {
  std::string file;
  std::string text;  // Empty if there is no recommendation.
};

}  // namespace mindspore

struct MindSporeRank {
  std::string folder;
  mindspore::Input<mindspore::StepTrace> step_trace;
  mindspore::Input<mindspore::Queue> host_queue;
  mindspore::Input<mindspore::Queue> device_queue;
  mindspore::Input<mindspore::Pipeline> pipeline;
  mindspore::Input<mindspore::CpuUse> cpu;
  mindspore::Input<mindspore::Cluster> cluster;
  mindspore::Input<mindspore::Flops> flops;
  mindspore::Input<std::vector<mindspore::Link>> links;
  mindspore::Input<mindspore::Advice> advice;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_MINDSPORE_MINDSPORE_RANK_H_
