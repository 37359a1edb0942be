#include "client/stream/page_map.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace headrace {
namespace {

TEST(PageMap, FindsAWriteToAnyOnePage) {
  constexpr size_t kPages = 1100;
  const size_t size = kPages * PageSize();
  const Descriptor file(memfd_create("test", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(file.get(), static_cast<off_t>(size)), 0);
  const auto mapping = Mapping::Create(file.get(), size, Mapping::Mode::kCopyOnWrite).value();
  const std::span pages = mapping->bytes();
  const PageMap map;
  for (const size_t page : {0, 511, 512, 1024, 1099}) {
    EXPECT_FALSE(map.AllShared(pages));
    ASSERT_EQ(std::count(pages.begin(), pages.end(), std::byte{0}), size);
    EXPECT_TRUE(map.AllShared(pages));
    pages[page * PageSize()] = std::byte{1};
    EXPECT_FALSE(map.AllShared(pages)) << page;
    EXPECT_TRUE(map.AllShared(pages.first(page * PageSize())));
    EXPECT_TRUE(map.AllShared(pages.subspan((page + 1) * PageSize())));
    ASSERT_EQ(madvise(pages.data(), size, MADV_DONTNEED), 0);
  }
}

}  // namespace
}  // namespace headrace
