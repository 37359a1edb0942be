#ifndef HEADRACE_SERVER_PROPOSALS_SUMMARY_HOST_RANGES_H_
#define HEADRACE_SERVER_PROPOSALS_SUMMARY_HOST_RANGES_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/proposals/summary/linked_trace.h"
#include "server/proposals/summary/trace_summary.h"

namespace headrace::server {

// Puts idle time down to what the threads that drive the device were doing: the innermost
// annotation, else the outermost operator, else the innermost Python frame, else the runtime call.
// A range that wraps the whole step says nothing, and is passed over.
class HostRanges {
 public:
  explicit HostRanges(const LinkedTrace& trace);

  // `part` belongs to a gap of `gap_ns`, and overlaps no part that was added before.
  void Add(Interval part, int64_t gap_ns);
  std::vector<IdleRange> Largest() const;

  struct Segment : Interval {
    uint32_t name = kNoName;
    uint32_t label = kNoName;  // The name, or what stands for a group of names.
  };
  using Layer = std::vector<Segment>;

 private:
  struct Tally {
    GapHistogram gaps;
    TimeByName operators;
    TimeByName calls;
  };

  void AddFrom(size_t layer, Interval part, int64_t gap_ns);
  void Charge(uint32_t label, Interval part, int64_t gap_ns);

  const NameTable& names_;
  Layer annotations_;
  Layer operators_;
  Layer frames_;
  Layer calls_;
  absl::flat_hash_map<uint32_t, Tally> tallies_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_SUMMARY_HOST_RANGES_H_
