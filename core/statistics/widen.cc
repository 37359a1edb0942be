#include "core/statistics/widen.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <cstring>

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/statistics/widen.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Ints = hn::RebindToSigned<Floats>;

// Highway's own float16 conversion loses Inf and NaN on some targets, and it has no float8.
// `kFirstSpecial` is the least magnitude, as bits, that is not finite.
template <int kExponentBits, int kFractionBits, int kFirstSpecial>
HWY_INLINE hn::Vec<Floats> DecodeFloat(hn::Vec<Ints> bits) {
  constexpr int kSignBit = kExponentBits + kFractionBits;
  constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  const Floats df;
  const Ints di;
  const auto magnitude = hn::And(bits, hn::Set(di, (1 << kSignBit) - 1));
  const auto moved = hn::ShiftLeft<23 - kFractionBits>(magnitude);
  const auto subnormal =
      hn::Mul(hn::ConvertTo(df, magnitude), hn::Set(df, 1.0F / (1 << (kBias - 1 + kFractionBits))));
  auto wide = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, kFirstSpecial)),
                             hn::Add(moved, hn::Set(di, (127 - kBias) << 23)),
                             hn::Or(moved, hn::Set(di, 0xFF << 23)));
  wide = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 1 << kFractionBits)),
                        hn::BitCast(di, subnormal), wide);
  return hn::BitCast(df, hn::Or(wide, hn::ShiftLeft<31 - kSignBit>(hn::Xor(bits, magnitude))));
}

HWY_INLINE hn::Vec<Floats> DecodeBFloat16(hn::Vec<Ints> bits) {
  return hn::BitCast(Floats(), hn::ShiftLeft<16>(bits));
}
HWY_INLINE hn::Vec<Floats> DecodeInteger(hn::Vec<Ints> bits) {
  return hn::ConvertTo(Floats(), bits);
}
HWY_INLINE hn::Vec<Floats> DecodeBool(hn::Vec<Ints> bits) {
  return DecodeInteger(hn::Min(bits, hn::Set(Ints(), 1)));
}

template <typename Stored, hn::Vec<Floats> (*kDecode)(hn::Vec<Ints>)>
void Decode(std::span<const std::byte> bytes, float* out) {
  const Floats df;
  const hn::Rebind<Stored, Floats> ds;
  const size_t count = bytes.size() / sizeof(Stored);
  const size_t lanes = hn::Lanes(df);
  // Going through this takes care of alignment, and of the last part of a vector.
  HWY_ALIGN Stored stored[hn::MaxLanes(df)] = {};
  size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    std::memcpy(stored, &bytes[i * sizeof(Stored)], lanes * sizeof(Stored));
    hn::StoreU(kDecode(hn::PromoteTo(Ints(), hn::Load(ds, stored))), df, out + i);
  }
  if (i == count) return;
  HWY_ALIGN float last[hn::MaxLanes(df)];
  std::memcpy(stored, &bytes[i * sizeof(Stored)], (count - i) * sizeof(Stored));
  hn::Store(kDecode(hn::PromoteTo(Ints(), hn::Load(ds, stored))), df, last);
  std::copy_n(last, count - i, out + i);
}

void DecodeNarrow(DType dtype, std::span<const std::byte> bytes, float* out) {
  switch (dtype) {
    case DType::kBool:
      return Decode<uint8_t, DecodeBool>(bytes, out);
    case DType::kInt8:
      return Decode<int8_t, DecodeInteger>(bytes, out);
    case DType::kInt16:
      return Decode<int16_t, DecodeInteger>(bytes, out);
    case DType::kUInt8:
      return Decode<uint8_t, DecodeInteger>(bytes, out);
    case DType::kUInt16:
      return Decode<uint16_t, DecodeInteger>(bytes, out);
    case DType::kBFloat16:
      return Decode<uint16_t, DecodeBFloat16>(bytes, out);
    case DType::kFloat16:
      return Decode<uint16_t, DecodeFloat<5, 10, 0x7C00>>(bytes, out);
    case DType::kFloat8E5M2:
      return Decode<uint8_t, DecodeFloat<5, 2, 0x7C>>(bytes, out);
    case DType::kFloat8E4M3FN:
      return Decode<uint8_t, DecodeFloat<4, 3, 0x7F>>(bytes, out);
    default:
      std::abort();
  }
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {
namespace {

HWY_EXPORT(DecodeNarrow);

template <typename Stored>
void Convert(std::span<const std::byte> bytes, double* out) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(Stored)) {
    Stored value;
    std::memcpy(&value, &bytes[at], sizeof(value));
    if constexpr (std::is_arithmetic_v<Stored>) {
      *out++ = static_cast<double>(value);
    } else {
      *out++ = std::abs(std::complex<double>(value));
    }
  }
}

void ConvertNarrow(DType dtype, std::span<const std::byte> bytes, double* out) {
  const size_t item_bytes = InfoOf(dtype).item_bytes;
  float floats[512];
  while (!bytes.empty()) {
    const size_t count = std::min(std::size(floats), bytes.size() / item_bytes);
    WidenToFloat32(dtype, bytes.first(count * item_bytes), floats);
    out = std::copy_n(floats, count, out);
    bytes = bytes.subspan(count * item_bytes);
  }
}

}  // namespace

void WidenToFloat32(DType dtype, std::span<const std::byte> whole_elements, std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(DecodeNarrow)(dtype, whole_elements, out.data());
}

void WidenToFloat64(DType dtype, std::span<const std::byte> whole_elements, std::span<double> out) {
  switch (dtype) {
    case DType::kInt32:
      return Convert<int32_t>(whole_elements, out.data());
    case DType::kInt64:
      return Convert<int64_t>(whole_elements, out.data());
    case DType::kUInt32:
      return Convert<uint32_t>(whole_elements, out.data());
    case DType::kUInt64:
      return Convert<uint64_t>(whole_elements, out.data());
    case DType::kFloat32:
      return Convert<float>(whole_elements, out.data());
    case DType::kFloat64:
      return Convert<double>(whole_elements, out.data());
    case DType::kComplex64:
      return Convert<std::complex<float>>(whole_elements, out.data());
    case DType::kComplex128:
      return Convert<std::complex<double>>(whole_elements, out.data());
    default:
      return ConvertNarrow(dtype, whole_elements, out.data());
  }
}

}  // namespace headrace
#endif
