#include "server/channel/arena.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <random>

#include "core/wire/batch_header.h"
#include "server/channel/tickets.h"

namespace headrace::server {
namespace {

constexpr size_t kSize = 4 * kMiB;

std::shared_ptr<Arena> NewArena(Arena::Warmth warmth = {kSize, kSize}) {
  return *Arena::Create(1, kSize, warmth, *std::make_shared<Headroom>(0));
}

size_t ResidentBytes(const Arena& arena) {
  struct stat facts{};
  fstat(arena.fd(), &facts);
  return facts.st_blocks * 512;
}

TEST(Arena, NoClientCanResizeIt) {
  const auto arena = NewArena();
  EXPECT_NE(ftruncate(arena->fd(), 0), 0);
  EXPECT_NE(ftruncate(arena->fd(), 2 * kSize), 0);
}

TEST(Arena, BlocksKeepTheirBytesAndAllSpaceComesBack) {
  const auto arena = NewArena({kSize / 16, kSize / 8});
  std::mt19937 random(1);
  std::map<int, std::shared_ptr<Block>> live;
  for (int step = 0; step < 3000; ++step) {
    const int key = static_cast<int>(random() % 40);
    if (const auto old = live.extract(key)) {
      const Block& block = *old.mapped();
      ASSERT_EQ(std::string(reinterpret_cast<char*>(block.data()), block.size()),
                std::string(block.size(), static_cast<char>(key + 1)));
    }
    const size_t size = random() % (key % 2 == 0 ? 3000 : 150000);
    const auto block = live[key] = arena->Allocate(size);
    ASSERT_TRUE(block);
    const size_t alignment = size >= kMinSharedBatchBytes ? PageSize() : kTensorAlignment;
    ASSERT_EQ(block->offset() % alignment + block->size() % alignment, 0);
    std::memset(block->data(), key + 1, block->size());
  }
  live.clear();
  EXPECT_TRUE(arena->Allocate(kSize));
}

TEST(Arena, RetirementFreesAllButAbandonedRanges) {
  const auto arena = NewArena();
  auto kept = arena->Allocate(kMiB);
  std::byte* const data = kept->data();
  std::memset(data, 7, kSize);
  std::exchange(kept, nullptr)->Abandon();
  EXPECT_FALSE(arena->Allocate(kSize));
  arena->Retire();
  EXPECT_LE(ResidentBytes(*arena), kSize / 2);
  EXPECT_EQ(data[kMiB - 1], std::byte{7});
}

TEST(Arena, FreePagesPastItsReservationStayOnlyOnHeadroom) {
  const auto headroom = std::make_shared<Headroom>(0);
  std::vector<std::shared_ptr<Arena>> arenas;
  const auto resident_after_use = [&] {
    arenas.push_back(*Arena::Create(1, kSize, {kMiB, kSize}, *headroom));
    std::memset(arenas.back()->Allocate(kSize)->data(), 1, kSize);
    return ResidentBytes(*arenas.back());
  };
  // Each wants 3 MiB of the 8 that there are for comfort.
  EXPECT_EQ(resident_after_use(), kSize);
  EXPECT_EQ(resident_after_use(), kSize);
  EXPECT_EQ(resident_after_use(), kMiB);
  arenas[0]->Retire();
  EXPECT_EQ(resident_after_use(), kSize);
}

TEST(Tickets, WorkOnceAndExpire) {
  const auto arena = NewArena();
  Tickets tickets;
  const Time start;
  const std::string used = tickets.Issue(arena, start);
  const std::string late = tickets.Issue(arena, start);
  EXPECT_EQ(tickets.Redeem(used, start), arena);
  EXPECT_EQ(tickets.Redeem(used, start), nullptr);
  EXPECT_EQ(tickets.Redeem("guess", start), nullptr);
  EXPECT_EQ(tickets.Redeem(late, start + Tickets::kLifetime), nullptr);
}

}  // namespace

}  // namespace headrace::server
