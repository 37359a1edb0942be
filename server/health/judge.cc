#include "server/health/judge.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/str_format.h"
#include "core/base/names.h"
#include "core/dump/overflow_order.h"
#include "core/wire/timestamp.h"
#include "server/health/blame.h"

namespace headrace::server {
namespace {

using Vitals = v1::Vitals;

// A quiet time may be this many times the longest so far.
constexpr double kHistoryFactor = 3;
// These are in units of hang_seconds. A first pause has no history to go by.
constexpr double kPauseFactor = 10;
constexpr double kStartFactor = 30;
constexpr double kStalledProducerFactor = 1.0 / 6;
// An overflow that a job has outlived by this many steps is past.
constexpr uint64_t kOverflowSteps = 100;

v1::Verdict Accuse(v1::Health health, const v1::Blame& blame, const char* proposal_id = "") {
  v1::Verdict verdict = Say(health, blame.text());
  *verdict.add_blame() = blame;
  verdict.set_proposal_id(proposal_id);
  return verdict;
}

std::string Lasting(double seconds) {
  if (seconds < 120) return absl::StrFormat("%.0f s", seconds);
  return seconds < 7200 ? absl::StrFormat("%.0f min", seconds / 60)
                        : absl::StrFormat("%.1f h", seconds / 3600);
}

std::string WordFor(Vitals::Pause pause) {
  static constexpr std::array kWords = {"", "compiling", "evaluating", "saving", "being profiled"};
  return Vitals::Pause_IsValid(pause) ? kWords[pause] : "";
}

// How long the job has been quiet, and may be.
struct Patience {
  Patience(const JobFacts& facts, const Ranks& running, double hang_seconds) {
    bool waits = false, can_go_on = facts.silent.empty();
    double excuse = 0;
    // Those that have left count: the others may have waited for their last save.
    for (const v1::Rank& rank : facts.ranks) quiet = std::min(quiet, rank.vitals().quiet_seconds());
    for (const v1::Rank* rank : running) {
      const Vitals& vitals = rank->vitals();
      long_step = std::max(long_step, vitals.long_step_seconds());
      since_step = std::min(since_step, vitals.step_seconds());
      limit = std::max({limit, hang_seconds, kHistoryFactor * vitals.longest_quiet_seconds()});
      starting &= vitals.ended_steps() == 0;
      waits |= vitals.wait() != Vitals::WAIT_UNSPECIFIED;
      can_go_on &= rank->presence() == v1::PRESENCE_ANSWERING;
      if (vitals.pause() == Vitals::PAUSE_UNSPECIFIED) continue;
      pause = WordFor(vitals.pause());
      excuse =
          std::max(excuse, vitals.pause() == Vitals::PAUSE_COMPILING ? kStartFactor : kPauseFactor);
    }
    // One that waits for nothing may be a program that takes no steps.
    if (starting) excuse = waits ? kStartFactor : INFINITY;
    if (can_go_on) limit = std::max(limit, excuse * hang_seconds);
  }

  double quiet = INFINITY;
  double since_step = INFINITY;
  double long_step = 0;
  double limit = 0;
  bool starting = true;
  std::string pause;
};

std::optional<v1::Verdict> Failure(const JobFacts& facts) {
  Ranks failed;
  for (const v1::Rank& rank : facts.ranks) {
    if (rank.presence() == v1::PRESENCE_FAILED || rank.presence() == v1::PRESENCE_DIED)
      failed.push_back(&rank);
  }
  if (failed.empty()) return std::nullopt;
  std::ranges::stable_sort(failed, {}, [](const v1::Rank* rank) {
    return std::pair(rank->vitals().exception_follows_peer(), FromTimestamp(rank->leave_time()));
  });
  const v1::Rank& first = *failed[0];
  const std::string how =
      first.presence() == v1::PRESENCE_DIED
          ? absl::StrCat("has died in step ", first.step(), ", with no exception")
          : absl::StrCat("has raised, in step ", first.step(), ", ", first.vitals().exception());
  const v1::Blame culprit = BlameOn({&first}, how, how);
  v1::Verdict verdict = Say(v1::HEALTH_FAILED, culprit.text());
  verdict.set_proposal_id("hang.rank");
  failed.erase(failed.begin());
  if (!failed.empty())
    *verdict.add_blame() = BlameOn(failed, "went down after it", "went down after it");
  *verdict.add_blame() = culprit;
  return verdict;
}

std::optional<v1::Verdict> NonFinite(const Ranks& running) {
  const v1::Rank* first = nullptr;
  const v1::Overflow* overflow = nullptr;
  for (const v1::Rank* rank : running) {
    std::vector<const v1::DumpProgress*> dumps = {&rank->dump()};
    for (const v1::DumpProgress& dump : rank->named_dumps()) dumps.push_back(&dump);
    for (const v1::DumpProgress* dump : dumps) {
      const v1::Overflow& found = dump->overflow();
      const bool lasts = !rank->vitals().non_finite().empty() ||
                         rank->step() - found.place().step() < kOverflowSteps;
      if (dump->has_overflow() && lasts && (!overflow || OrderOf(found) < OrderOf(*overflow)))
        std::tie(first, overflow) = std::pair(rank, &found);
    }
  }
  if (overflow != nullptr) {
    const std::string text =
        absl::StrCat("found a NaN or an infinity in ", Quote(overflow->place().op()), " at step ",
                     overflow->place().step());
    return Accuse(v1::HEALTH_NON_FINITE, BlameOn({first}, text, text));
  }
  Ranks earliest;
  for (const v1::Rank* rank : running) {
    const uint64_t step = rank->vitals().non_finite_step();
    if (rank->vitals().non_finite().empty()) continue;
    if (!earliest.empty() && step < earliest[0]->vitals().non_finite_step()) earliest.clear();
    if (earliest.empty() || step == earliest[0]->vitals().non_finite_step())
      earliest.push_back(rank);
  }
  if (earliest.empty()) return std::nullopt;
  const Vitals& vitals = earliest[0]->vitals();
  const std::string text = absl::StrCat(" had a non-finite ", Quote(vitals.non_finite()),
                                        " since step ", vitals.non_finite_step());
  return Accuse(v1::HEALTH_NON_FINITE, BlameOn(earliest, "has" + text, "have" + text));
}

// Ranks that have stopped, in a job whose others do not wait for them.
std::optional<v1::Verdict> Laggard(const Ranks& running, const Patience& patience) {
  // A rank may have waited out the others' running step, or the one that they have just ended.
  const double allowed = patience.limit + patience.since_step + patience.long_step;
  Ranks late;
  for (const v1::Rank* rank : running) {
    const Vitals& vitals = rank->vitals();
    if (vitals.quiet_seconds() > allowed && vitals.ended_steps() > 0) late.push_back(rank);
  }
  if (late.empty()) return std::nullopt;
  const std::string text = absl::StrCat(
      " ended no step for ", Lasting(late[0]->vitals().step_seconds()), ", while others go on");
  return Accuse(v1::HEALTH_STRAGGLING, BlameOn(late, "has" + text, "have" + text), "hang.rank");
}

std::optional<v1::Verdict> StalledProducer(const JobFacts& facts, double hang_seconds) {
  for (const auto& [key, channel] : facts.channels) {
    double limit = kStalledProducerFactor * hang_seconds, least_idle = INFINITY;
    for (const v1::ProducerInfo& producer : channel.producers()) {
      limit = std::max(limit, kHistoryFactor * producer.longest_idle_seconds());
      if (producer.epoch() == channel.epoch())
        least_idle = std::min(least_idle, producer.idle_seconds());
    }
    // Producers that all rest, as between the evaluations that they feed, have not stalled.
    if (least_idle > limit / 2) continue;
    if (const std::optional<v1::Blame> blame = BlameProducers(channel, limit))
      return Accuse(v1::HEALTH_STRAGGLING, *blame, "input.stalled_producer");
  }
  return std::nullopt;
}

}  // namespace

v1::Verdict Judge(const JobFacts& facts, double hang_seconds) {
  if (facts.ranks.empty() || !std::ranges::all_of(facts.ranks, &v1::Rank::has_vitals)) return {};
  if (std::optional<v1::Verdict> failure = Failure(facts)) return *std::move(failure);
  Ranks running;
  for (const v1::Rank& rank : facts.ranks) {
    if (rank.presence() != v1::PRESENCE_LEFT) running.push_back(&rank);
  }
  const uint64_t step = std::ranges::max(facts.ranks, {}, &v1::Rank::step).step();
  if (running.empty()) {
    if (!facts.silent.empty()) return {};
    return Say(v1::HEALTH_ENDED, absl::StrCat("its ranks have left, at step ", step));
  }
  const Patience patience(facts, running, hang_seconds);
  if (patience.quiet > patience.limit) {
    v1::Verdict verdict = BlameHang(facts);
    verdict.set_health(v1::HEALTH_HUNG);
    verdict.set_reason(absl::StrFormat("%s; no step has ended for %s",
                                       verdict.blame().rbegin()->text(),
                                       Lasting(patience.since_step)));
    return verdict;
  }
  if (std::optional<v1::Verdict> bad = NonFinite(running)) return *std::move(bad);
  if (patience.starting) {
    return Say(v1::HEALTH_STARTING,
               absl::StrCat("no step has ended in its first ", Lasting(patience.since_step),
                            patience.pause.empty() ? "" : "; it is ", patience.pause));
  }
  if (std::optional<v1::Verdict> late = Laggard(running, patience)) return *std::move(late);
  if (std::optional<v1::Verdict> stalled = StalledProducer(facts, hang_seconds))
    return *std::move(stalled);
  if (patience.pause.empty()) return Say(v1::HEALTH_OK, "it is training");
  return Say(v1::HEALTH_OK, "it is " + patience.pause);
}

bool IsWorse(v1::Health health, v1::Health than) {
  static constexpr std::array kOrder = {
      v1::HEALTH_HUNG, v1::HEALTH_FAILED,   v1::HEALTH_NON_FINITE, v1::HEALTH_STRAGGLING,
      v1::HEALTH_OK,   v1::HEALTH_STARTING, v1::HEALTH_ENDED};
  return std::ranges::find(kOrder, health) < std::ranges::find(kOrder, than);
}

}  // namespace headrace::server
