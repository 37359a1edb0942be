#include "core/wire/bulk_copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "core/base/units.h"

namespace headrace {
namespace {

TEST(CopyBatchPart, CopiesExactlyItsBytesAtAnyAlignment) {
  std::mt19937 random(1);
  std::vector<std::byte> source(6000);
  for (std::byte& byte : source) byte = static_cast<std::byte>(random() | 1);
  for (int trial = 0; trial < 2000; ++trial) {
    const size_t size = random() % (trial % 2 == 0 ? 200 : 5000);
    const std::span part = std::span(source).subspan(random() % 128, size);
    const size_t offset = random() % 128;
    std::vector<std::byte> expected(offset + size + 128);
    std::vector<std::byte> target = expected;
    std::copy(part.begin(), part.end(), expected.data() + offset);
    CopyBatchPart(part, target.data() + offset, trial % 3 == 0 ? size : kGiB);
    ASSERT_EQ(target, expected) << size << " bytes at " << offset;
  }
}

}  // namespace
}  // namespace headrace
