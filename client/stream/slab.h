#ifndef HEADRACE_CLIENT_STREAM_SLAB_H_
#define HEADRACE_CLIENT_STREAM_SLAB_H_

#include <span>

#include "client/stream/buffer_pool.h"
#include "core/tensor/tensor.h"
#include "core/wire/slice_codec.h"

namespace headrace {

// Copies small batches end to end into shared buffers, so that a run of them is one piece to send.
// Not thread-safe.
class Slab {
 public:
  static constexpr size_t kBytes = 128 * kKiB;

  explicit Slab(BufferPool& pool) : pool_(pool) {}

  // `size` is the tensors' total, and at most kBytes. The piece is empty if memory has run out.
  Piece Add(std::span<const Tensor> tensors, size_t size);

 private:
  BufferPool& pool_;
  std::shared_ptr<std::byte> buffer_;
  size_t used_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_SLAB_H_
