#include "client/job/pulse.h"

#include <gtest/gtest.h>

namespace headrace {
namespace {

class PulseTest : public testing::Test {
 protected:
  void LookAt(int second, v1::Vitals::Pause pause) {
    pulse_.NoteLook(Whereabouts{.pause = pause}, At(second));
  }
  double QuietAt(int second) {
    v1::Vitals vitals;
    pulse_.Describe(At(second), vitals);
    return vitals.quiet_seconds();
  }
  Time At(int second) const { return start_ + std::chrono::seconds(second); }
  void SetUp() override { pulse_.EndStep({}, At(0)); }

  Pulse pulse_;
  const Time start_ = Clock::now();
};

TEST_F(PulseTest, WhatFollowsAPauseIsNotChargedWithIt) {
  LookAt(1, v1::Vitals::PAUSE_SAVING);
  LookAt(299, v1::Vitals::PAUSE_SAVING);
  EXPECT_EQ(QuietAt(299), 299);
  LookAt(300, v1::Vitals::PAUSE_EVALUATING);
  EXPECT_EQ(QuietAt(302), 2);
  LookAt(500, v1::Vitals::PAUSE_UNSPECIFIED);
  EXPECT_EQ(QuietAt(505), 5);
}

TEST_F(PulseTest, RetryingAPauseIsNoProgress) {
  for (int second = 0; second < 100; second += 10) {
    LookAt(second + 1, v1::Vitals::PAUSE_SAVING);
    LookAt(second + 2, v1::Vitals::PAUSE_UNSPECIFIED);
  }
  EXPECT_EQ(QuietAt(100), 98);
  pulse_.EndStep({}, At(100));
  LookAt(101, v1::Vitals::PAUSE_SAVING);
  LookAt(200, v1::Vitals::PAUSE_UNSPECIFIED);
  EXPECT_EQ(QuietAt(200), 0);
}

TEST_F(PulseTest, TheEndOfAWaitForOtherRanksIsProgressOnceInAStep) {
  for (const int start : {0, 300}) {
    pulse_.NoteLook(Whereabouts{.in_collective = true}, At(start + 1));
    pulse_.NoteLook(Whereabouts{}, At(start + 200));
    pulse_.NoteLook(Whereabouts{.in_collective = true}, At(start + 201));
    pulse_.NoteLook(Whereabouts{}, At(start + 290));
    EXPECT_EQ(QuietAt(start + 300), 100);
    pulse_.EndStep({}, At(start + 300));
  }
}

TEST_F(PulseTest, ALongStepIsToldOfForAsLongAgain) {
  Pulse fresh;
  fresh.EndStep(std::chrono::seconds(100), At(100));
  for (const auto& [second, told] : {std::pair(101, 100), {199, 100}, {200, 1}}) {
    fresh.EndStep(std::chrono::seconds(1), At(second));
    v1::Vitals vitals;
    fresh.Describe(At(second), vitals);
    EXPECT_EQ(vitals.long_step_seconds(), told);
  }
}

TEST_F(PulseTest, APauseIsNewsUntilItIsDescribed) {
  LookAt(1, v1::Vitals::PAUSE_UNSPECIFIED);
  EXPECT_FALSE(pulse_.has_news());
  LookAt(2, v1::Vitals::PAUSE_COMPILING);
  EXPECT_TRUE(pulse_.has_news());
  QuietAt(2);
  EXPECT_FALSE(pulse_.has_news());
}

}  // namespace
}  // namespace headrace
