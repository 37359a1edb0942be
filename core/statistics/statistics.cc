#include "core/statistics/statistics.h"

#include <algorithm>
#include <cmath>

#include "core/statistics/totals.h"
#include "core/statistics/widen.h"

namespace headrace {
namespace {

// Calls `add` with the bytes of each block in turn.
template <typename Add>
void ForEachBlock(const Tensor& tensor, Add add) {
  const size_t block_bytes = Totals::kBlockElements * InfoOf(tensor.dtype).item_bytes;
  const std::span<const std::byte> bytes = tensor.bytes();
  for (size_t at = 0; at < bytes.size(); at += block_bytes) {
    add(bytes.subspan(at, std::min(block_bytes, bytes.size() - at)));
  }
}

template <typename Float, typename Widen>
void AddWidened(const Tensor& tensor, Widen widen, Totals& totals) {
  alignas(64) Float buffer[Totals::kBlockElements];
  ForEachBlock(tensor, [&](std::span<const std::byte> block) {
    const std::span<Float> values(buffer, block.size() / InfoOf(tensor.dtype).item_bytes);
    widen(tensor.dtype, block, values);
    totals.Add(values);
  });
}

template <typename Float>
void AddFloats(const Tensor& tensor, Totals& totals) {
  if (reinterpret_cast<uintptr_t>(tensor.data.get()) % alignof(Float) != 0) {
    return AddWidened<double>(tensor, WidenToFloat64, totals);
  }
  ForEachBlock(tensor, [&](std::span<const std::byte> block) {
    totals.Add(
        std::span(reinterpret_cast<const Float*>(block.data()), block.size() / sizeof(Float)));
  });
}

}  // namespace

v1::TensorStatistics ComputeStatistics(const Tensor& tensor) {
  v1::TensorStatistics statistics;
  statistics.set_count(CountElements(tensor.shape).value_or(0));
  if (IsString(tensor.dtype)) return statistics;

  Totals totals;
  if (tensor.dtype == DType::kFloat32) {
    AddFloats<float>(tensor, totals);
  } else if (tensor.dtype == DType::kFloat64) {
    AddFloats<double>(tensor, totals);
  } else if (InfoOf(tensor.dtype).item_bytes <= 2) {
    AddWidened<float>(tensor, WidenToFloat32, totals);
  } else {
    AddWidened<double>(tensor, WidenToFloat64, totals);
  }

  statistics.set_nan_count(totals.nan);
  statistics.set_negative_inf_count(totals.negative_inf);
  statistics.set_positive_inf_count(totals.positive_inf);
  statistics.set_zero_count(totals.zero);
  statistics.set_negative_count(totals.negative + totals.negative_inf);
  statistics.set_positive_count(statistics.count() - totals.nan - totals.zero -
                                statistics.negative_count());
  const uint64_t finite =
      statistics.count() - totals.nan - totals.negative_inf - totals.positive_inf;
  if (finite > 0) {
    statistics.set_min(totals.min);
    statistics.set_max(totals.max);
    // Rounding must not take the mean of equal values away from them.
    statistics.set_mean(
        std::clamp(static_cast<double>(totals.sum / finite), totals.min, totals.max));
    statistics.set_l2_norm(static_cast<double>(std::sqrt(totals.squares)));
  }
  return statistics;
}

}  // namespace headrace
