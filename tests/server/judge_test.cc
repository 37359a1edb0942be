// The cases that need a GPU, a lost host or many ranks, as their ranks would report them.

#include "server/health/judge.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace headrace::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr double kHangSeconds = 60;

JobFacts Quiet(uint32_t count, double seconds,
               v1::Vitals::Wait wait = v1::Vitals::WAIT_UNSPECIFIED) {
  JobFacts facts;
  for (uint32_t number = 0; number < count; ++number) {
    v1::Rank& rank = facts.ranks.emplace_back();
    rank.set_rank(number);
    rank.set_attached(true);
    rank.set_presence(v1::PRESENCE_ANSWERING);
    v1::Vitals& vitals = *rank.mutable_vitals();
    vitals.set_ended_steps(100);
    vitals.set_quiet_seconds(seconds);
    vitals.set_step_seconds(seconds);
    vitals.set_world_size(count);
    vitals.set_place(1);
    vitals.set_collectives(50);
    vitals.set_wait(wait);
  }
  return facts;
}

TEST(Judge, OnGpusTheRankWithTheFewestCollectivesIsToBlame) {
  JobFacts facts = Quiet(1024, 61);
  facts.ranks[700].mutable_vitals()->set_collectives(49);
  const v1::Verdict verdict = Judge(facts, kHangSeconds);
  EXPECT_EQ(verdict.proposal_id(), "hang.rank");
  EXPECT_EQ(verdict.blame(0).text(), "ranks 0-699, 701-1023 wait in a collective");
  EXPECT_THAT(verdict.blame(1).ranks(), ElementsAre(700));
}

TEST(Judge, ARankThatIsBehindForWantOfABatchPassesTheBlameOn) {
  JobFacts facts = Quiet(4, 61);
  v1::Vitals& starved = *facts.ranks[2].mutable_vitals();
  starved.set_collectives(49);
  starved.set_wait(v1::Vitals::WAIT_CHANNEL);
  starved.set_channel("c");
  facts.channels["c"].add_absent_producers("p");
  const v1::Verdict verdict = Judge(facts, kHangSeconds);
  EXPECT_EQ(verdict.proposal_id(), "hang.producer");
  ASSERT_EQ(verdict.blame_size(), 3);
  EXPECT_THAT(verdict.blame(2).producer_ids(), ElementsAre("p"));
}

TEST(Judge, TheRanksOfALostHostAreNamed) {
  JobFacts facts = Quiet(16, 61, v1::Vitals::WAIT_RANKS);
  facts.ranks.resize(8);
  facts.silent.emplace_back().set_address("host2:7411");
  EXPECT_THAT(Judge(facts, kHangSeconds).reason(),
              testing::AllOf(HasSubstr("ranks 8-15"), HasSubstr("host2")));
  facts.partial = true;
  EXPECT_EQ(Judge(facts, kHangSeconds).proposal_id(), "hang.all");
}

TEST(Judge, APauseIsExcusedForAWhileButNotAStoppedRank) {
  for (const auto& [seconds, health] :
       {std::pair(599, v1::HEALTH_OK), std::pair(601, v1::HEALTH_HUNG)}) {
    JobFacts facts = Quiet(2, seconds);
    facts.ranks[0].mutable_vitals()->set_pause(v1::Vitals::PAUSE_SAVING);
    EXPECT_EQ(Judge(facts, kHangSeconds).health(), health);
    facts.ranks[1].set_presence(v1::PRESENCE_STOPPED);
    EXPECT_EQ(Judge(facts, kHangSeconds).health(), v1::HEALTH_HUNG);
  }
}

TEST(Judge, ARankIsLeftBehindOnlyPastTheOthersLongStep) {
  for (const auto& [seconds, health] :
       {std::pair(3601, v1::HEALTH_OK), std::pair(3662, v1::HEALTH_STRAGGLING)}) {
    JobFacts facts = Quiet(2, 1);
    facts.ranks[0].mutable_vitals()->set_long_step_seconds(3600);
    facts.ranks[1].mutable_vitals()->set_quiet_seconds(seconds);
    EXPECT_EQ(Judge(facts, kHangSeconds).health(), health);
  }
}

TEST(Judge, AProgramThatTakesNoStepsIsHungOnlyIfItWaits) {
  JobFacts facts = Quiet(1, 1e6);
  facts.ranks[0].mutable_vitals()->set_ended_steps(0);
  EXPECT_EQ(Judge(facts, kHangSeconds).health(), v1::HEALTH_STARTING);
  facts.ranks[0].mutable_vitals()->set_wait(v1::Vitals::WAIT_RANKS);
  EXPECT_EQ(Judge(facts, kHangSeconds).health(), v1::HEALTH_HUNG);
}

TEST(Judge, RanksOfAnEarlierReleaseAreNotCalledWell) {
  JobFacts facts = Quiet(2, 1);
  facts.ranks[1].clear_vitals();
  EXPECT_EQ(Judge(facts, kHangSeconds).health(), v1::HEALTH_UNSPECIFIED);
}

}  // namespace
}  // namespace headrace::server
