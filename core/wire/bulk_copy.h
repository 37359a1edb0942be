#ifndef HEADRACE_CORE_WIRE_BULK_COPY_H_
#define HEADRACE_CORE_WIRE_BULK_COPY_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace headrace {

// Copies one part of a batch of `batch_bytes`. A large batch goes past the cache, which a queue of
// them overflows anyway: the target's old contents then need not be read first. The bytes are
// visible to other threads and processes as after memcpy.
void CopyBatchPart(std::span<const std::byte> source, std::byte* target, uint64_t batch_bytes);

}  // namespace headrace

#endif  // HEADRACE_CORE_WIRE_BULK_COPY_H_
