#include "core/passes/catalogue.h"

#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"

namespace headrace {
namespace {

constexpr v1::PassSection kGraph = v1::PASS_SECTION_GRAPH;
constexpr v1::PassSection kUb = v1::PASS_SECTION_UB;

struct FusionPass {
  const char* name;
  uint32_t code;
  const char* cann_name;  // Empty if CANN has none, or the same.
  v1::PassSection section;
  const char* description;
};

constexpr FusionPass kFusionPasses[] = {
    {"MatmulBiasaddFusion", 3, "MatMulBiasAddFusionPass", kGraph,
     "Folds a BiasAdd into the MatMul before it"},
    {"MulAddFusion", 37, "MulAddFusionPass", kGraph,
     "Turns an Add and a Mul that feeds only it into FusedMulAdd"},
    {"ReshapeTransposeFusion", 26, "ReshapeTransposeFusionPass", kGraph,
     "Turns a Reshape and the Transpose after it into ConfusionTransposeD"},
    {"SoftmaxGradExtFusion", 38, "", kGraph,
     "Turns the Mul, ReduceSum and Sub of a softmax gradient into SoftmaxGradExt"},
    {"SquareSumFusion", 27, "SquareSumV1", kGraph,
     "Turns the ReduceSum of a Square into SquareSumV1 or SquareSumV2"},
    {"TransposeReshapeFusion", 9, "TransposeReshapeFusionPass", kGraph,
     "Turns a Transpose and the Reshape after it into ConfusionTransposeD"},
    {"ClipByNormNoDivSquareSumFusion", 39, "clip_by_norm_nodivsquaresum", kGraph,
     "Turns the Greater, Selects, Sqrt and Maximum of norm clipping into ClipByNormNoDivSum"},
    {"MomentumLossscaleFusion", 10, "", kGraph,
     "Folds the Mul that scales a gradient into ApplyMomentum, as FusedMulApplyMomentum"},
    {"DereluFusion", 8, "", kGraph,
     "Lets ReLU and ReluGrad share a mask, as ReluV2 and ReluGradV2"},
    {"FusedBatchNormFusion", 12, "", kGraph,
     "Turns BatchNorm and its running averages into BNTrainingReduce and BNTrainingUpdate"},
    {"MatmulEltwiseFusionPass", 30, "ATbeMatmulElemwiseFusionPass", kUb,
     "Groups a MatMul with the element-wise operator after it"},
    {"BatchMatmulFusedMulAddFusionPass", 33, "TbeBatchMatmulFusedMulAddFusionPass", kUb,
     "Groups a FusedMulAdd with the BatchMatMul that is its second input"},
    {"EltwiseFusionPass", 34, "TbeEltwiseFusionPass", kUb,
     "Groups two to six element-wise operators in a row"},
    {"MultiOutputFusionPass", 36, "TbeMultiOutputFusionPass", kUb,
     "Groups four element-wise operators in a row when the third is also read elsewhere"},
    {"BnupdateEltwiseEltwiseFusionPass", 15, "TbeBnupdateEltwiseEltwiseFusionPass", kUb,
     "Groups BNTrainingUpdate with an Add and an activation such as ReLU"},
    {"BnupdateEltwiseFusionPass", 16, "TbeBnupdateEltwiseFusionPass", kUb,
     "Groups BNTrainingUpdate with an element-wise operator that has two outputs"},
    {"Conv2DBackpropEltwiseFusionPass", 17, "TbeConv2DBackpropElemwiseFusionPass", kUb,
     "Groups Conv2DBackpropInput with the ReluGradV2 after it"},
    {"ConvBnReduceFusionPass", 18, "TbeConvBnreduceFusionPass", kUb,
     "Groups Conv2D with the BNTrainingReduce after it"},
    {"MulAddNPass", 42, "", kGraph,
     "Turns an AddN of two and a scalar Mul that feeds only it into FusedMulAddN"},
    {"Resnet50DbnDwFusionPass", 43, "", kGraph,
     "Turns BNTrainingReduceGrad and Conv2DBackpropFilter into FusedDbnDw, at ResNet-50's shapes"},
    {"MatmulConfusiontransposeUbFusion", 45, "", kUb,
     "Groups a MatMul with the ConfusionTransposeD after it"},
    {"TbeBatchMatmulElementWiseFusionPass", 47, "", kUb,
     "Groups a BatchMatMul with a short element-wise tail, such as Add and ReLU"},
};

struct InductorSwitch {
  const char* key;
  bool on_by_default;
  const char* description;
};

constexpr InductorSwitch kInductorSwitches[] = {
    {"pattern_matcher", true, "Rewrites known subgraphs, such as attention or mm with add"},
    {"epilogue_fusion", true, "Fuses pointwise operators into the matmul template before them"},
    {"split_cat_fx_passes", true, "Simplified split and cat. PyTorch 2.16 accepts and ignores it"},
    {"batch_fusion", true, "Batched sibling operators. PyTorch 2.16 accepts and ignores it"},
    {"joint_graph_constant_folding", true,
     "Folds uniform constants in the joint forward and backward graph"},
    {"reorder_for_locality", true, "Moves operators next to those that read their results"},
    {"inplace_buffers", true, "Lets a kernel write its output over an input that is dead"},
    {"allow_buffer_reuse", true, "Reuses a freed buffer for a later one of its size"},
    {"layout_optimization", true, "Runs convolutions channels-last where that looks faster"},
    {"shape_padding", true, "Pads the operands of a matmul to aligned sizes"},
    {"aggressive_fusion", false, "Also fuses kernels that share no reads"},
    {"permute_fusion", false, "Fuses a permute with the linear or matmul beside it, not on CPU"},
    {"efficient_conv_bn_eval_fx_passes", false,
     "Folds a BatchNorm in eval mode into the weights of the convolution before it"},
    {"b2b_gemm_pass", false, "Fuses two matmuls in a row"},
    {"combo_kernels", false, "Launches independent kernels as one"},
    {"memory_planning", false, "Takes intermediate buffers from planned pools"},
};

std::vector<v1::PassInfo> MakeCatalogue() {
  std::vector<v1::PassInfo> passes;
  for (const FusionPass& row : kFusionPasses) {
    v1::PassInfo& info = passes.emplace_back();
    info.set_name(row.name);
    info.set_code(row.code);
    info.set_cann_name(row.cann_name);
    info.set_section(row.section);
    info.set_description(row.description);
  }
  for (const InductorSwitch& row : kInductorSwitches) {
    v1::PassInfo& info = passes.emplace_back();
    info.set_name(absl::StrCat(kInductorPrefix, row.key));
    info.set_section(v1::PASS_SECTION_INDUCTOR);
    info.set_off_by_default(!row.on_by_default);
    info.set_description(row.description);
  }
  return passes;
}

}  // namespace

std::span<const v1::PassInfo> BuiltInPasses() {
  // Never destroyed, as threads may still ask while the process exits.
  static const auto* const kPasses = new std::vector<v1::PassInfo>(MakeCatalogue());
  return *kPasses;
}

}  // namespace headrace
