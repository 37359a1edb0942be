#include "client/bisect/search.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include "core/base/status.h"

namespace headrace {
namespace {

// As good as halving, and where some candidates must take a trial more, they are the last.
size_t SplitPoint(size_t count) {
  const size_t power = std::bit_floor(count - 1);
  return std::max(power / 2, count - power);
}

// The numbers strictly between `low` and `high`, the most telling first.
std::vector<size_t> Between(size_t low, size_t high) {
  std::vector<size_t> points(high - low - 1);
  std::iota(points.begin(), points.end(), low + 1);
  const size_t best = low + SplitPoint(high - low);
  const auto distance = [best](size_t at) { return std::max(at, best) - std::min(at, best); };
  std::stable_sort(points.begin(), points.end(),
                   [&](size_t a, size_t b) { return distance(a) < distance(b); });
  return points;
}

class Search {
 public:
  explicit Search(Trial trial) : trial_(trial) {}

  // A set that is good to switch off: all, or if that cannot tell, all but one.
  absl::StatusOr<CandidateSet> FindStart(size_t count) {
    CandidateSet all;
    for (size_t i = 0; i < count; ++i) all.insert(i);
    HEADRACE_ASSIGN_OR_RETURN(const v1::BisectVerdict verdict, Try(all));
    if (verdict == v1::BISECT_VERDICT_GOOD) return all;
    if (verdict == v1::BISECT_VERDICT_BAD) {
      return FailedPrecondition("the command still fails with all candidates off (", count,
                                "); the cause lies elsewhere, or the command reads neither "
                                "$HEADRACE_JOB nor $HEADRACE_SWITCH_FILE");
    }
    HEADRACE_ASSIGN_OR_RETURN(const bool dropped, DropOne(all));
    if (dropped) return all;
    return FailedPrecondition(
        "the command cannot tell (exit 125) with all candidates off, and succeeds with no one of "
        "them back on; leave out the passes that it needs with --only '!PATTERN'");
  }

  // Finds the shortest prefix of `start` that is good. Its last member is needed, and any others
  // lie before it.
  absl::StatusOr<CandidateSet> Narrow(const CandidateSet& start) {
    std::vector<size_t> suspects(start.begin(), start.end());
    CandidateSet found;
    // Switching off `found` and all of `suspects` has always been seen to be good.
    while (true) {
      HEADRACE_ASSIGN_OR_RETURN(const v1::BisectVerdict verdict, Try(found));
      if (verdict == v1::BISECT_VERDICT_GOOD) return found;
      HEADRACE_ASSIGN_OR_RETURN(const Bracket edge, FindEdge(found, suspects));
      found.insert(suspects.begin() + edge.bad, suspects.begin() + edge.good);
      suspects.resize(edge.bad);
    }
  }

  // Narrow() takes it that switching a pass off never harms, and keeps what it cannot tell apart.
  absl::StatusOr<Culprits> Prune(CandidateSet off) {
    for (bool dropped = true; dropped;) {
      HEADRACE_ASSIGN_OR_RETURN(dropped, DropOne(off));
    }
    const bool minimal = std::all_of(off.begin(), off.end(), [&](size_t member) {
      return seen_.at(Without(off, member)) == v1::BISECT_VERDICT_BAD;
    });
    return Culprits{std::move(off), minimal};
  }

 private:
  // Lengths of prefixes. No length between them can tell.
  struct Bracket {
    size_t bad;
    size_t good;
  };

  static CandidateSet Without(CandidateSet set, size_t member) {
    set.erase(member);
    return set;
  }

  absl::StatusOr<v1::BisectVerdict> Try(const CandidateSet& off) {
    if (const auto known = seen_.find(off); known != seen_.end()) return known->second;
    HEADRACE_ASSIGN_OR_RETURN(const v1::BisectVerdict verdict, trial_(off));
    return seen_[off] = verdict;
  }

  absl::StatusOr<Bracket> FindEdge(const CandidateSet& found, std::span<const size_t> suspects) {
    Bracket edge = {.bad = 0, .good = suspects.size()};
    for (bool narrowed = true; narrowed && edge.good - edge.bad > 1;) {
      narrowed = false;
      for (const size_t length : Between(edge.bad, edge.good)) {
        CandidateSet off = found;
        off.insert(suspects.begin(), suspects.begin() + length);
        HEADRACE_ASSIGN_OR_RETURN(const v1::BisectVerdict verdict, Try(off));
        if (verdict == v1::BISECT_VERDICT_CANNOT_TELL) continue;
        (verdict == v1::BISECT_VERDICT_GOOD ? edge.good : edge.bad) = length;
        narrowed = true;
        break;
      }
    }
    return edge;
  }

  // Takes out the first member without which `off` is good, if there is one.
  absl::StatusOr<bool> DropOne(CandidateSet& off) {
    for (const size_t member : CandidateSet(off)) {
      HEADRACE_ASSIGN_OR_RETURN(const v1::BisectVerdict verdict, Try(Without(off, member)));
      if (verdict != v1::BISECT_VERDICT_GOOD) continue;
      off.erase(member);
      return true;
    }
    return false;
  }

  const Trial trial_;
  std::map<CandidateSet, v1::BisectVerdict> seen_ = {{CandidateSet(), v1::BISECT_VERDICT_BAD}};
};

}  // namespace

absl::StatusOr<Culprits> FindCulprits(size_t count, Trial trial) {
  Search search(trial);
  HEADRACE_ASSIGN_OR_RETURN(const CandidateSet start, search.FindStart(count));
  HEADRACE_ASSIGN_OR_RETURN(CandidateSet off, search.Narrow(start));
  return search.Prune(std::move(off));
}

}  // namespace headrace
