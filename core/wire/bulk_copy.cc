#include "core/wire/bulk_copy.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>

#include "core/base/units.h"

namespace headrace {
namespace {

#ifdef __SSE2__
constexpr uint64_t kMinUncachedBatchBytes = 256 * kKiB;
constexpr size_t kLineBytes = 64;
// The hardware's own prefetching stops at each page's end.
constexpr size_t kReadAheadBytes = 2 * kKiB;

// Copies up to the target's last whole cache line, and returns how many bytes that was.
size_t CopyUncached(std::span<const std::byte> source, std::byte* target) {
  size_t done = std::min(source.size(), -reinterpret_cast<uintptr_t>(target) % kLineBytes);
  std::copy_n(source.data(), done, target);
  for (; source.size() - done >= kLineBytes; done += kLineBytes) {
    __builtin_prefetch(source.data() + std::min(done + kReadAheadBytes, source.size()));
    const auto* from = reinterpret_cast<const __m128i*>(source.data() + done);
    auto* to = reinterpret_cast<__m128i*>(target + done);
#pragma GCC unroll 4
    for (size_t i = 0; i < kLineBytes / sizeof(__m128i); ++i) {
      _mm_stream_si128(to + i, _mm_loadu_si128(from + i));
    }
  }
  _mm_sfence();
  return done;
}
#endif

}  // namespace

void CopyBatchPart(std::span<const std::byte> source, std::byte* target,
                   [[maybe_unused]] uint64_t batch_bytes) {
  size_t done = 0;
#ifdef __SSE2__
  if (batch_bytes >= kMinUncachedBatchBytes) done = CopyUncached(source, target);
#endif
  std::copy_n(source.data() + done, source.size() - done, target + done);
}

}  // namespace headrace
