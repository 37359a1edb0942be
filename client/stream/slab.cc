#include "client/stream/slab.h"

#include <algorithm>

namespace headrace {

Piece Slab::Add(std::span<const Tensor> tensors, size_t size) {
  if (!buffer_ || size > kBytes - used_) {
    buffer_ = pool_.Allocate(kBytes);
    used_ = 0;
    if (!buffer_) return {};
  }
  std::byte* const start = buffer_.get() + used_;
  std::byte* end = start;
  for (const Tensor& tensor : tensors) end = std::ranges::copy(tensor.bytes(), end).out;
  used_ += size;
  return {{start, end}, buffer_};
}

}  // namespace headrace
