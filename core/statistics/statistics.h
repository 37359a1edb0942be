#ifndef HEADRACE_CORE_STATISTICS_STATISTICS_H_
#define HEADRACE_CORE_STATISTICS_STATISTICS_H_

#include "core/tensor/tensor.h"
#include "headrace/v1/dump_record.pb.h"

namespace headrace {

// Reads a tensor once, with the widest vectors that the processor has. The tensor must be
// in host memory and pass CheckSize(); its data need not be aligned. Sums are taken in
// float64 or wider, so a figure overflows only if float64 cannot hold the figure itself.
v1::TensorStatistics ComputeStatistics(const Tensor& tensor);

}  // namespace headrace

#endif  // HEADRACE_CORE_STATISTICS_STATISTICS_H_
