#include "core/statistics/totals.h"

#include <algorithm>
#include <cmath>

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/statistics/totals.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;

// Where a block's largest magnitude lies between these, double holds its squares.
constexpr double kLeastSquarable = 1e-140;
constexpr double kGreatestSquarable = 1e140;

// Separate sums, so that one addition need not wait for the last.
constexpr size_t kChains = 4;

struct Figures {
  double min, max;
  long double sum, squares;
  uint64_t zero, negative;
};

HWY_INLINE auto LoadDoubles(const double* values) { return hn::LoadU(Doubles(), values); }
HWY_INLINE auto LoadDoubles(const float* values) {
  return hn::PromoteTo(Doubles(), hn::LoadU(hn::Rebind<float, Doubles>(), values));
}

// Assumes that all is finite. If not, `squares` is not finite either.
template <typename Float>
Figures Scan(std::span<const Float> values) {
  const hn::ScalableTag<Float> d;
  const hn::RebindToSigned<decltype(d)> di;
  const Doubles dd;
  const size_t lanes = hn::Lanes(dd);
  auto min = hn::Set(d, std::numeric_limits<Float>::infinity());
  auto max = hn::Neg(min);
  auto zero = hn::Zero(di), negative = zero;
  auto sum0 = hn::Zero(dd), sum1 = sum0, squares0 = sum0, squares1 = sum0, squares2 = sum0,
       squares3 = sum0;
  for (size_t i = 0; i < values.size(); i += kChains * lanes) {
    const Float* at = values.data() + i;
#pragma GCC unroll 4
    for (size_t j = 0; j < kChains * lanes; j += hn::Lanes(d)) {
      const auto v = hn::LoadU(d, at + j);
      min = hn::Min(min, v);
      max = hn::Max(max, v);
      // A true lane is -1.
      zero = hn::Sub(zero, hn::BitCast(di, hn::VecFromMask(d, hn::Eq(v, hn::Zero(d)))));
      negative = hn::Sub(negative, hn::BitCast(di, hn::VecFromMask(d, hn::Lt(v, hn::Zero(d)))));
    }
    const auto v0 = LoadDoubles(at), v1 = LoadDoubles(at + lanes);
    const auto v2 = LoadDoubles(at + 2 * lanes), v3 = LoadDoubles(at + 3 * lanes);
    sum0 = hn::Add(sum0, hn::Add(v0, v1));
    sum1 = hn::Add(sum1, hn::Add(v2, v3));
    squares0 = hn::MulAdd(v0, v0, squares0);
    squares1 = hn::MulAdd(v1, v1, squares1);
    squares2 = hn::MulAdd(v2, v2, squares2);
    squares3 = hn::MulAdd(v3, v3, squares3);
  }
  const auto squares = hn::Add(hn::Add(squares0, squares1), hn::Add(squares2, squares3));
  return {hn::GetLane(hn::MinOfLanes(d, min)),
          hn::GetLane(hn::MaxOfLanes(d, max)),
          hn::GetLane(hn::SumOfLanes(dd, hn::Add(sum0, sum1))),
          hn::GetLane(hn::SumOfLanes(dd, squares)),
          static_cast<uint64_t>(hn::GetLane(hn::SumOfLanes(di, zero))),
          static_cast<uint64_t>(hn::GetLane(hn::SumOfLanes(di, negative)))};
}

// Counts what is not finite into `totals`, and scans a copy that has zeros in its place.
template <typename Float>
Figures ScanFinite(std::span<const Float> values, Float* copy, Totals& totals) {
  const hn::ScalableTag<Float> d;
  const auto infinity = hn::Set(d, std::numeric_limits<Float>::infinity());
  auto min = infinity, max = hn::Neg(infinity);
  uint64_t nan = 0, negative_inf = 0, positive_inf = 0;
  for (size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
    const auto v = hn::LoadU(d, values.data() + i);
    const auto finite = hn::IsFinite(v);
    nan += hn::CountTrue(d, hn::IsNaN(v));
    negative_inf += hn::CountTrue(d, hn::Eq(v, hn::Neg(infinity)));
    positive_inf += hn::CountTrue(d, hn::Eq(v, infinity));
    min = hn::Min(min, hn::IfThenElse(finite, v, infinity));
    max = hn::Max(max, hn::IfThenElse(finite, v, hn::Neg(infinity)));
    hn::StoreU(hn::IfThenElseZero(finite, v), d, copy + i);
  }
  totals.nan += nan;
  totals.negative_inf += negative_inf;
  totals.positive_inf += positive_inf;
  Figures figures = Scan<Float>({copy, values.size()});
  figures.min = hn::GetLane(hn::MinOfLanes(d, min));
  figures.max = hn::GetLane(hn::MaxOfLanes(d, max));
  figures.zero -= nan + negative_inf + positive_inf;
  return figures;
}

void AddOne(double value, Totals& totals) {
  if (std::isnan(value)) {
    ++totals.nan;
  } else if (std::isinf(value)) {
    ++(value < 0 ? totals.negative_inf : totals.positive_inf);
  } else {
    totals.min = std::min(totals.min, value);
    totals.max = std::max(totals.max, value);
    totals.sum += value;
    totals.squares += static_cast<long double>(value) * value;
    totals.zero += value == 0;
    totals.negative += value < 0;
  }
}

template <typename Float>
void AddBlock(std::span<const Float> block, Totals& totals) {
  const size_t tail = block.size() % (kChains * hn::Lanes(Doubles()));
  for (const Float value : block.last(tail)) AddOne(value, totals);
  std::span<const Float> values = block.first(block.size() - tail);

  Figures figures = Scan(values);
  HWY_ALIGN Float copy[Totals::kBlockElements];
  if (!std::isfinite(figures.squares)) {
    figures = ScanFinite(values, copy, totals);
    values = {copy, values.size()};
  }
  const double largest = std::max(-figures.min, figures.max);
  if (largest > kGreatestSquarable || (largest > 0 && largest < kLeastSquarable)) {
    figures.sum = figures.squares = 0;
    for (const long double value : values) {
      figures.sum += value;
      figures.squares += value * value;
    }
  }
  totals.min = std::min(totals.min, figures.min);
  totals.max = std::max(totals.max, figures.max);
  totals.sum += figures.sum;
  totals.squares += figures.squares;
  totals.zero += figures.zero;
  totals.negative += figures.negative;
}

void AddFloat32(std::span<const float> block, Totals& totals) { AddBlock(block, totals); }
void AddFloat64(std::span<const double> block, Totals& totals) { AddBlock(block, totals); }

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(AddFloat32);
HWY_EXPORT(AddFloat64);

void Totals::Add(std::span<const float> block) { HWY_DYNAMIC_DISPATCH(AddFloat32)(block, *this); }
void Totals::Add(std::span<const double> block) { HWY_DYNAMIC_DISPATCH(AddFloat64)(block, *this); }

}  // namespace headrace
#endif
