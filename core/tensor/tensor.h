#ifndef HEADRACE_CORE_TENSOR_TENSOR_H_
#define HEADRACE_CORE_TENSOR_TENSOR_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/dtype.h"

namespace headrace {

inline constexpr size_t kMaxTensorNameBytes = 256;
inline constexpr size_t kMaxDimensions = 32;
inline constexpr uint64_t kMaxTensorBytes = uint64_t{1} << 40;
inline constexpr size_t kTensorAlignment = 256;

using Shape = absl::InlinedVector<int64_t, 5>;
using ShapeView = absl::Span<const int64_t>;

// A named, row-major, little-endian array. Copies share the data.
struct Tensor {
  std::string name;
  DType dtype = DType::kUInt8;
  Shape shape;
  // Keeps the memory alive, unless the tensor came from Borrow().
  std::shared_ptr<std::byte> data;
  uint64_t size_bytes = 0;
  // See headrace.v1.TensorSpec.
  uint32_t string_width = 0;

  // A tensor over memory that the caller keeps alive. It is only read.
  template <typename Range>
  static Tensor Borrow(std::string name, DType dtype, Shape shape, const Range& values) {
    const auto bytes = std::as_bytes(std::span(values));
    std::shared_ptr<std::byte> unowned(std::shared_ptr<void>(),
                                       const_cast<std::byte*>(bytes.data()));
    return {std::move(name), dtype, std::move(shape), std::move(unowned), bytes.size()};
  }

  std::span<std::byte> bytes() const { return {data.get(), size_bytes}; }

  // The elements of a tensor in host memory. T must match `dtype`.
  template <typename T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(data.get()), size_bytes / sizeof(T)};
  }
};

// Uninitialised memory aligned to kTensorAlignment; null if there is none left.
std::shared_ptr<std::byte> AllocateBytes(size_t size);

// The number of elements; an error for a shape that is negative or past the limits.
absl::StatusOr<uint64_t> CountElements(ShapeView shape);

// Checks that a type, a shape and a length agree.
absl::Status CheckSize(DType dtype, ShapeView shape, uint64_t size_bytes);

// Such as "[32, 3]".
std::string FormatShape(ShapeView shape);

}  // namespace headrace

#endif  // HEADRACE_CORE_TENSOR_TENSOR_H_
