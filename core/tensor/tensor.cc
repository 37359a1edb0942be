#include "core/tensor/tensor.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/units.h"

namespace headrace {

std::shared_ptr<std::byte> AllocateBytes(size_t size) {
  // Aligning by hand keeps to malloc's fast path, which aligned_alloc leaves.
  void* block = std::malloc(size + kTensorAlignment);
  if (block == nullptr) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(block);
  return {static_cast<std::byte*>(block) + (RoundUp(address, kTensorAlignment) - address),
          [block](std::byte*) { std::free(block); }};
}

absl::StatusOr<uint64_t> CountElements(ShapeView shape) {
  if (shape.size() > kMaxDimensions) {
    return InvalidArgument("the shape has ", shape.size(), " dimensions; the limit is ",
                           kMaxDimensions);
  }
  // A zero does not excuse the other dimensions, from which readers work out strides.
  uint64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) {
      return InvalidArgument("the shape ", FormatShape(shape), " has a negative dimension");
    }
    empty |= extent == 0;
    if (__builtin_mul_overflow(count, std::max<uint64_t>(extent, 1), &count) ||
        count > kMaxTensorBytes) {
      return InvalidArgument("the shape ", FormatShape(shape), " overflows the limit of ",
                             FormatBytes(kMaxTensorBytes), " for one tensor");
    }
  }
  return empty ? 0 : count;
}

absl::Status CheckSize(DType dtype, ShapeView shape, uint64_t size_bytes) {
  if (!IsKnown(dtype)) return InvalidArgument("unknown type ", static_cast<int>(dtype));
  HEADRACE_ASSIGN_OR_RETURN(const uint64_t count, CountElements(shape));
  const bool strings = IsString(dtype);
  const uint64_t needed = count * (strings ? sizeof(uint64_t) : InfoOf(dtype).item_bytes);
  if (strings ? size_bytes < needed : size_bytes != needed) {
    return InvalidArgument(
        "the length of ", size_bytes, " bytes disagrees with the shape: ", InfoOf(dtype).name,
        FormatShape(shape), " takes ", strings ? "at least " : "", needed, " bytes");
  }
  if (size_bytes > kMaxTensorBytes) {
    return InvalidArgument(FormatBytes(size_bytes), " overflows the limit of ",
                           FormatBytes(kMaxTensorBytes), " for one tensor");
  }
  return absl::OkStatus();
}

std::string FormatShape(ShapeView shape) {
  return absl::StrCat("[", absl::StrJoin(shape.begin(), shape.end(), ", "), "]");
}

}  // namespace headrace
