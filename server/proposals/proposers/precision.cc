#include "server/proposals/proposers/trace_rule.h"

namespace headrace::server {
namespace {

constexpr int kFirstWithTensorCores = 7;
constexpr int kFirstWithBfloat16 = 8;

// 0 if it is not known.
int Capability(const RankProfile& rank) {
  if (!rank.trace || rank.trace->vendor != Vendor::kNvidia || rank.trace->devices.empty()) return 0;
  return rank.trace->devices.front().compute_major.value_or(0);
}

void Examine(const TracedRank& rank, int capability) {
  const MatrixKernels& matrix = rank.trace().matrix;
  if (capability < kFirstWithTensorCores || matrix.fp32_ns == 0) return;
  const double fp32_pct = 100 * matrix.fp32_ns / matrix.all_kernels_ns;
  const double tensor_core_pct = 100 * matrix.tensor_core_ns / matrix.all_kernels_ns;
  if (fp32_pct < rank.thresholds().tensor_core_candidates_pct) return;
  rank.Hint(
      {.id = "compute.mixed_precision",
       .title = "Matrix products and convolutions run in float32, without Tensor Cores",
       .evidence = absl::StrFormat("They take %.1f%% of the kernels' time, led by %s. Kernels that "
                                   "use Tensor Cores take %.1f%%.",
                                   fp32_pct, matrix.top_fp32.name, tensor_core_pct),
       .action = capability >= kFirstWithBfloat16
                     ? "Run the forward pass under torch.autocast(\"cuda\", dtype=torch.bfloat16), "
                       "or allow TF32 with torch.set_float32_matmul_precision(\"high\"). Check "
                       "that the loss still converges."
                     : "Run the forward pass under torch.autocast(\"cuda\", dtype=torch.float16), "
                       "with a GradScaler. Check that the loss still converges.",
       .figures = {{"float32_pct", fp32_pct}, {"tensor_core_pct", tensor_core_pct}}});
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  if (std::ranges::none_of(profile.ranks,
                           [](const RankProfile& rank) { return Capability(rank) > 0; })) {
    return Lacks("a trace of an NVIDIA GPU that gives its compute capability");
  }
  std::vector<Finding> findings;
  for (const RankProfile& rank : profile.ranks) {
    if (rank.trace) Examine(TracedRank(rank, thresholds, findings), Capability(rank));
  }
  return findings;
}

const bool kRegistered =
    RegisterProposer({"precision", "Float32 kernels that could use Tensor Cores", &Propose});

}  // namespace

}  // namespace headrace::server
