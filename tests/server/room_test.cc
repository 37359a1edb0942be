#include "server/channel/room.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace headrace::server {
namespace {

TEST(Room, ASmallBatchDoesNotOvertakeALargeOne) {
  Room room({10, 100});
  Account large;
  Account small;
  room.Open(large);
  room.Open(small);
  room.Ask(large, 80, /*ahead=*/false);
  room.Ask(small, 1, /*ahead=*/false);
  room.Serve({1, 50});
  EXPECT_TRUE(small.in_line);
  room.Serve({});
  EXPECT_TRUE(room.Spend(large, 80));
  EXPECT_TRUE(room.Spend(small, 1));
}

TEST(Room, IdleCreditIsRecalledOnlyWhenItIsInTheWay) {
  Room room({4, 100});
  Account idle;
  Account eager;
  room.Open(idle);
  room.Ask(idle, 10, /*ahead=*/true);
  room.Serve({});
  ASSERT_EQ(idle.credit, (Amount{4, 40}));
  ASSERT_TRUE(room.Spend(idle, 10));
  room.EndUpload(idle);

  room.Open(eager);
  room.Ask(eager, 95, /*ahead=*/true);
  room.Serve({1, 10});
  EXPECT_FALSE(idle.recalled);
  room.Serve({});
  EXPECT_TRUE(idle.recalled);
  room.GiveUp(idle);
  room.Serve({});
  EXPECT_TRUE(room.Spend(eager, 95));
}

TEST(Room, AHungryProducerGetsSeveralBatchesATurn) {
  const auto first_turn = [](Amount capacity, Amount stored, bool hungry) {
    Room room(capacity);
    std::array<Account, 8> accounts;
    for (Account& account : accounts) {
      room.Open(account);
      room.Ask(account, 10, /*ahead=*/false, hungry);
    }
    room.Serve(stored);
    return accounts[0].credit;
  };
  EXPECT_EQ(first_turn({64, 1000}, {}, true), (Amount{4, 40}));
  EXPECT_EQ(first_turn({64, 1000}, {}, false), (Amount{1, 10}));
  EXPECT_EQ(first_turn({64, 1000}, {61, 610}, true), (Amount{3, 30}));
  EXPECT_EQ(first_turn({64, 80}, {}, true), (Amount{2, 20}));
  EXPECT_EQ(first_turn({2, 1000}, {}, true), (Amount{1, 10}));
}

TEST(Room, NeverPromisesMoreThanItHasAndEveryoneGetsATurn) {
  constexpr Amount kCapacity = {8, 1000};
  std::mt19937 random(1);
  Room room(kCapacity);
  std::array<Account, 5> accounts;
  std::array<uint64_t, 5> sizes = {1, 10, 100, 500, 1000};
  std::array<int, 5> pushed = {};
  for (Account& account : accounts) room.Open(account);
  std::deque<uint64_t> queue;
  Amount stored;
  for (int step = 0; step < 50000; ++step) {
    const size_t i = random() % accounts.size();
    Account& account = accounts[i];
    if (random() % 4 == 0 && !queue.empty()) {
      stored -= {1, queue.front()};
      queue.pop_front();
    } else if (account.uploading.batches > 0) {
      stored += account.uploading;
      queue.push_back(account.uploading.bytes);
      room.EndUpload(account);
      sizes[i] = 1 + random() % (i * 240 + 10);
      ++pushed[i];
    } else if (account.recalled) {
      room.GiveUp(account);
    } else if (!account.in_line && !room.Spend(account, sizes[i])) {
      room.Ask(account, sizes[i], /*ahead=*/true, /*hungry=*/random() % 2 == 0);
    }
    room.Serve(stored);
    ASSERT_TRUE(kCapacity.Covers(stored + room.reserved())) << step;
  }
  for (const int count : pushed) EXPECT_GT(count, 500);
  for (Account& account : accounts) room.Close(account);
  EXPECT_EQ(room.reserved(), Amount{});
}

}  // namespace

}  // namespace headrace::server
