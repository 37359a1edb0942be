#ifndef HEADRACE_SERVER_CHANNEL_ROSTER_H_
#define HEADRACE_SERVER_CHANNEL_ROSTER_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "server/channel/stored.pb.h"

namespace headrace::server {

inline constexpr size_t kMaxProducerIds = 10000;

// A channel's producer ids, and which epochs each has ended. Not thread-safe.
class Roster {
 public:
  enum class Verdict { kOpen, kEpochEnded, kDataEnded };

  // An epoch ends when `quorum` distinct ids have ended it.
  explicit Roster(uint32_t quorum) : quorum_(quorum) {}

  // Null for an unknown id. Valid until the next Put().
  const stored::Producer* Find(const std::string& id) const;

  // The record that `id` gets by attaching while `open_epoch` is open. When every
  // place is taken, a new id carries on from a producer that has left, so that
  // it does not end that producer's epochs a second time.
  absl::StatusOr<stored::Producer> Enrol(const std::string& id, uint32_t open_epoch) const;

  void Put(stored::Producer record, uint32_t open_epoch);
  void CountBatch(const std::string& id);
  void SetAttached(const std::string& id, bool attached);

  Verdict Judge(uint32_t open_epoch) const;

  const std::map<std::string, stored::Producer>& records() const { return records_; }
  // See v1.Channel.
  uint32_t total_ranks() const { return total_ranks_; }

 private:
  bool Forgettable(const stored::Producer& record, uint32_t open_epoch) const;

  const uint32_t quorum_;
  std::map<std::string, stored::Producer> records_;
  std::set<std::string> attached_;
  uint32_t total_ranks_ = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_ROSTER_H_
