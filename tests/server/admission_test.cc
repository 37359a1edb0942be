#include "server/channel/admission.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace headrace::server {
namespace {

bool Flowing() { return false; }

TEST(Admission, ASmallBatchDoesNotOvertakeALargeOne) {
  Admission admission({10, 100});
  Account large;
  Account small;
  admission.Open(large);
  admission.Open(small);
  admission.Ask(large, 80, /*ahead=*/false);
  admission.Ask(small, 1, /*ahead=*/false);
  admission.Serve({1, 50}, Flowing);
  EXPECT_TRUE(small.in_line);
  admission.Serve({}, Flowing);
  EXPECT_TRUE(admission.Spend(large, 80));
  EXPECT_TRUE(admission.Spend(small, 1));
}

TEST(Admission, IdleCreditIsRecalledOnlyWhenItIsInTheWay) {
  Admission admission({4, 100});
  Account idle;
  Account eager;
  admission.Open(idle);
  admission.Ask(idle, 10, /*ahead=*/true);
  admission.Serve({}, Flowing);
  ASSERT_EQ(idle.credit, (Amount{4, 40}));
  ASSERT_TRUE(admission.Spend(idle, 10));
  admission.EndUpload(idle);

  admission.Open(eager);
  admission.Ask(eager, 95, /*ahead=*/true);
  admission.Serve({1, 10}, Flowing);
  EXPECT_FALSE(idle.recalled);
  admission.Serve({}, Flowing);
  EXPECT_TRUE(idle.recalled);
  admission.GiveUp(idle);
  admission.Serve({}, Flowing);
  EXPECT_TRUE(admission.Spend(eager, 95));
}

TEST(Admission, AHungryProducerGetsSeveralBatchesATurn) {
  const auto first_turn = [](Amount capacity, Amount stored, bool hungry) {
    Admission admission(capacity);
    std::array<Account, 8> accounts;
    for (Account& account : accounts) {
      admission.Open(account);
      admission.Ask(account, 10, /*ahead=*/false, hungry);
    }
    admission.Serve(stored, Flowing);
    return accounts[0].credit;
  };
  EXPECT_EQ(first_turn({64, 1000}, {}, true), (Amount{4, 40}));
  EXPECT_EQ(first_turn({64, 1000}, {}, false), (Amount{1, 10}));
  EXPECT_EQ(first_turn({64, 1000}, {61, 610}, true), (Amount{3, 30}));
  EXPECT_EQ(first_turn({64, 80}, {}, true), (Amount{2, 20}));
  EXPECT_EQ(first_turn({2, 1000}, {}, true), (Amount{1, 10}));
}

TEST(Admission, InADeepChannelALongTurnWaitsForItsRoomUnlessTheConsumersDoToo) {
  constexpr Amount kDeep = {1 << 16, 1 << 30};
  Admission admission(kDeep);
  std::array<Account, 3> accounts;
  for (Account& account : accounts) {
    admission.Open(account);
    admission.Ask(account, 10, /*ahead=*/false, /*hungry=*/true);
  }
  admission.Serve({kDeep.batches - 63, 0}, Flowing);
  EXPECT_EQ(admission.reserved(), Amount{});
  admission.Serve({kDeep.batches - 70, 0}, Flowing);
  EXPECT_EQ(admission.reserved().batches, 64);
  admission.Serve({kDeep.batches - 70, 0}, [] { return true; });
  EXPECT_EQ(accounts[1].credit.batches, 6);

  EXPECT_FALSE(admission.Hurry(accounts[0]));
  admission.Ask(accounts[0], 10, /*ahead=*/false, /*hungry=*/true);
  admission.Ask(accounts[2], 10, /*ahead=*/false, /*hungry=*/true);
  admission.Serve({kDeep.batches - 16, 0}, Flowing);
  EXPECT_EQ(accounts[0].credit.batches, 0);
  EXPECT_TRUE(admission.Hurry(accounts[0]));
  admission.Serve({kDeep.batches - 16, 0}, Flowing);
  EXPECT_EQ(accounts[0].credit.batches, 10);
}

TEST(Admission, ACrowdIsNotPromisedAWholeChannel) {
  for (const bool hungry : {false, true}) {
    Admission admission({1 << 16, 256 << 20});
    std::vector<Account> accounts(1024);
    for (Account& account : accounts) {
      admission.Open(account);
      admission.Ask(account, 4096, /*ahead=*/true, hungry);
    }
    admission.Serve({}, Flowing);
    EXPECT_EQ(admission.first_in_line(), std::nullopt);
    EXPECT_LE(admission.reserved().bytes, 64 << 20);
  }
}

TEST(Admission, AProducerThatIsFarAheadGetsCreditAgainOnceItsTurnsHaveCome) {
  Admission admission({16, 1000});
  Turns turns;
  turns.Arrange({{"a", 0}, {"b", 1}});
  Account slow = {.slot = 0};
  Account fast = {.slot = 1};
  admission.Open(slow);
  admission.Open(fast);
  const auto serve = [&] { admission.Serve(turns.staged(), turns, /*ranks=*/1, Flowing); };
  admission.Ask(fast, 1, /*ahead=*/true);
  for (serve(); admission.Spend(fast, 1); serve()) {
    admission.EndUpload(fast);
    turns.Stage({.batch = {.bytes = 1}, .slot = fast.slot});
  }
  // It is far ahead past 4, and spends what it had by then.
  ASSERT_GT(turns.staged().batches, 4);
  ASSERT_LE(turns.staged().batches, 4 + 8);
  while (turns.staged().batches > 4) {
    EXPECT_EQ(fast.credit, Amount{});
    turns.Stage({.slot = slow.slot});
    ASSERT_TRUE(turns.TakeDue() && turns.TakeDue());
    serve();
  }
  EXPECT_GT(fast.credit.batches, 0);
}

TEST(Admission, NeverPromisesMoreThanItHasAndEveryoneGetsATurn) {
  constexpr Amount kCapacity = {8, 1000};
  std::mt19937 random(1);
  Admission admission(kCapacity);
  std::array<Account, 5> accounts;
  std::array<uint64_t, 5> sizes = {1, 10, 100, 500, 1000};
  std::array<int, 5> pushed = {};
  for (Account& account : accounts) admission.Open(account);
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
      admission.EndUpload(account);
      sizes[i] = 1 + random() % (i * 240 + 10);
      ++pushed[i];
    } else if (account.recalled) {
      admission.GiveUp(account);
    } else if (!account.in_line && !admission.Spend(account, sizes[i])) {
      admission.Ask(account, sizes[i], /*ahead=*/true, /*hungry=*/random() % 2 == 0);
    }
    admission.Serve(stored, Flowing);
    ASSERT_TRUE(kCapacity.Covers(stored + admission.reserved())) << step;
  }
  for (const int count : pushed) EXPECT_GT(count, 500);
  for (Account& account : accounts) admission.Close(account);
  EXPECT_EQ(admission.reserved(), Amount{});
}

}  // namespace

}  // namespace headrace::server
