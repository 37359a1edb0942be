#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>

#include "client/bisect/candidates.h"
#include "client/bisect/search.h"

namespace headrace {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr auto kGood = v1::BISECT_VERDICT_GOOD;
constexpr auto kBad = v1::BISECT_VERDICT_BAD;
constexpr auto kCannotTell = v1::BISECT_VERDICT_CANNOT_TELL;

using Command = std::function<v1::BisectVerdict(const CandidateSet&)>;

struct Searched {
  absl::StatusOr<Culprits> found;
  // With the caller's first.
  size_t runs;
};

// Also checks what holds for every command.
Searched Search(size_t count, const Command& command) {
  std::map<CandidateSet, v1::BisectVerdict> seen = {{CandidateSet(), kBad}};
  const auto found = FindCulprits(count, [&](const CandidateSet& off) {
    EXPECT_FALSE(seen.contains(off)) << "a set was run twice";
    return absl::StatusOr<v1::BisectVerdict>(seen[off] = command(off));
  });
  if (found.ok()) {
    EXPECT_EQ(seen.at(found->off), kGood);
    bool minimal = true;
    for (const size_t member : found->off) {
      CandidateSet fewer = found->off;
      fewer.erase(member);
      EXPECT_NE(seen.at(fewer), kGood);
      minimal &= seen.at(fewer) == kBad;
    }
    EXPECT_EQ(found->minimal, minimal);
  }
  return {found, seen.size()};
}

// Fails while all the passes of any one fault are on.
Command WithFaults(const std::vector<CandidateSet>& faults) {
  return [faults](const CandidateSet& off) {
    for (const CandidateSet& fault : faults) {
      if (std::ranges::none_of(fault, [&](size_t pass) { return off.contains(pass); })) return kBad;
    }
    return kGood;
  };
}

TEST(SearchTest, FindsOneBadPassOfUpTo32InEightRuns) {
  for (size_t count = 1; count <= 32; ++count) {
    for (size_t bad = 0; bad < count; ++bad) {
      const auto [found, runs] = Search(count, WithFaults({{bad}}));
      ASSERT_TRUE(found.ok());
      EXPECT_THAT(found->off, ElementsAre(bad));
      EXPECT_LE(runs, 8u) << bad << " of " << count;
    }
  }
}

TEST(SearchTest, OnlyTheLastCandidatesTakeANinthRun) {
  for (size_t count = 33; count <= 64; ++count) {
    for (size_t bad = 0; bad < count; ++bad) {
      EXPECT_LE(Search(count, WithFaults({{bad}})).runs, bad < 64 - count ? 8u : 9u);
    }
  }
}

TEST(SearchTest, FindsEveryPairThatIsBadAloneAndOneOfEveryPairThatIsBadTogether) {
  for (size_t a = 0; a < 22; ++a) {
    for (size_t b = a + 1; b < 22; ++b) {
      const auto [alone, runs] = Search(22, WithFaults({{a}, {b}}));
      ASSERT_TRUE(alone.ok());
      EXPECT_THAT(alone->off, ElementsAre(a, b));
      EXPECT_LE(runs, 15u);
      const auto together = Search(22, WithFaults({CandidateSet{a, b}})).found;
      ASSERT_TRUE(together.ok());
      EXPECT_THAT(together->off, ElementsAre(a));
    }
  }
}

TEST(SearchTest, HoldsForEveryCommandOnThreeCandidates) {
  // Each of the seven sets that are not empty has one of three verdicts.
  for (int table = 0; table < 2187; ++table) {
    const Command command = [table](const CandidateSet& off) {
      int row = 0;
      for (const size_t pass : off) row |= 1 << pass;
      int digits = table;
      while (--row > 0) digits /= 3;
      return static_cast<v1::BisectVerdict>(1 + digits % 3);
    };
    const auto found = Search(3, command).found;
    const v1::BisectVerdict all_off = command({0, 1, 2});
    if (all_off != kCannotTell) {
      EXPECT_EQ(found.ok(), all_off == kGood) << table;
    }
  }
}

TEST(SearchTest, RandomFaultsAreCuredWithOrWithoutRunsThatCannotTell) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const size_t count = 1 + random() % 40;
    std::vector<CandidateSet> faults(1 + random() % 4);
    for (CandidateSet& fault : faults) {
      for (size_t left = 1 + random() % 3; left > 0; --left) fault.insert(random() % count);
    }
    const Command truth = WithFaults(faults);
    const bool unsure = seed % 2 == 1;
    const auto found =
        Search(count, [&](const CandidateSet& off) {
          return unsure && off.size() < count && random() % 3 == 0 ? kCannotTell : truth(off);
        }).found;
    ASSERT_TRUE(found.ok());
    EXPECT_EQ(truth(found->off), kGood);
    EXPECT_TRUE(unsure || found->minimal);
  }
}

TEST(SearchTest, WorksAroundAPassThatTheCommandCannotDoWithout) {
  for (size_t needed = 0; needed < 22; ++needed) {
    const auto found = Search(22, [needed](const CandidateSet& off) {
                         return off.contains(needed) ? kCannotTell : WithFaults({{9}})(off);
                       }).found;
    ASSERT_EQ(found.ok(), needed != 9);
    if (found.ok()) {
      EXPECT_THAT(found->off, ElementsAre(9));
    }
  }
}

TEST(SearchTest, StopsAtTheSecondEndOrAtAnError) {
  const auto [found, runs] = Search(22, [](const CandidateSet&) { return kBad; });
  EXPECT_THAT(std::string(found.status().message()), HasSubstr("still fails"));
  EXPECT_EQ(runs, 2u);
  int calls = 0;
  const auto aborted =
      FindCulprits(22, [&](const CandidateSet&) -> absl::StatusOr<v1::BisectVerdict> {
        if (++calls == 3) return absl::AbortedError("crash");
        return kGood;
      });
  EXPECT_TRUE(absl::IsAborted(aborted.status()));
  EXPECT_EQ(calls, 3);
}

absl::StatusOr<std::vector<std::string>> Select(const std::vector<std::string>& patterns) {
  v1::ListPassesResponse listed;
  const auto add = [&](const char* name, const char* cann_name, v1::PassSection section, bool on) {
    v1::PassDecision& pass = *listed.add_passes();
    pass.mutable_info()->set_name(name);
    pass.mutable_info()->set_cann_name(cann_name);
    pass.mutable_info()->set_section(section);
    pass.set_enabled(on);
  };
  add("MulAdd", "", v1::PASS_SECTION_GRAPH, true);
  add("Eltwise", "TbeEltwise", v1::PASS_SECTION_UB, true);
  add("Derelu", "", v1::PASS_SECTION_GRAPH, false);
  add("inductor.x", "", v1::PASS_SECTION_INDUCTOR, true);
  return SelectCandidates(listed, patterns);
}

TEST(CandidatesTest, PatternsNarrowThePassesThatAreOn) {
  EXPECT_THAT(*Select({}), ElementsAre("MulAdd", "Eltwise", "inductor.x"));
  EXPECT_THAT(*Select({"tbe*", "MULADD"}), ElementsAre("MulAdd", "Eltwise"));
  EXPECT_THAT(*Select({"Graph"}), ElementsAre("MulAdd"));
  EXPECT_THAT(*Select({"!inductor"}), ElementsAre("MulAdd", "Eltwise"));
  EXPECT_THAT(*Select({"!UB", "*l*"}), ElementsAre("MulAdd"));
}

TEST(CandidatesTest, SelectingNothingIsAnError) {
  for (const char* pattern : {"MullAdd", "!mulad", "MullAdd*"}) {
    EXPECT_THAT(Select({"ub", pattern}).status().ToString(), HasSubstr("did you mean \"MulAdd\""));
  }
  EXPECT_TRUE(absl::IsNotFound(Select({""}).status()));
  EXPECT_THAT(Select({"derelu"}).status().ToString(), HasSubstr("off already"));
}

}  // namespace

}  // namespace headrace
