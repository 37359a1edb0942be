#ifndef HEADRACE_SERVER_ACTIVITY_CHANNEL_RECORD_H_
#define HEADRACE_SERVER_ACTIVITY_CHANNEL_RECORD_H_

#include <deque>
#include <optional>
#include <string>

#include "headrace/v1/activity.pb.h"
#include "server/activity/look.h"

namespace headrace::server {

// The last five minutes of one incarnation of a channel, in bounded memory. It has no clock of its
// own. Not thread-safe.
class ChannelRecord {
 public:
  static constexpr auto kKeptTime = std::chrono::minutes(5);

  // `channel` is as it was at `start`.
  ChannelRecord(const v1::Channel& channel, Time start);

  // Each `now` is later than the last.
  void Add(const v1::Channel& channel, Time now);
  // Notes that nothing has happened since the last call, which takes no memory.
  void Hold(Time now);

  // Of the part of that time that was seen, if there is one.
  std::optional<Period> Between(Time begin, Time end) const;
  // What a verdict should rest on.
  Period Recent() const;
  // See v1.ChannelActivity.samples.
  void AddSamples(Time now, size_t most, v1::ChannelActivity& activity) const;

  const std::string& incarnation_id() const { return incarnation_id_; }
  const v1::ChannelOptions& options() const { return options_; }
  const Look& latest() const { return looks_.back(); }

 private:
  // The totals at a whole second.
  struct Point {
    Time time;
    double batches = 0;
    double bytes = 0;
    uint32_t depth = 0;
    uint64_t depth_bytes = 0;
  };

  static Point PointOf(const Look& look, Time time);
  // Adds the whole seconds up to `to`, on the straight line from `from`.
  static void Extend(const Point& from, const Point& to, std::deque<Point>& points);

  std::string incarnation_id_;
  v1::ChannelOptions options_;
  // Neither is ever empty.
  std::deque<Look> looks_;
  std::deque<Point> points_;
  // When each side was last attached, and when one last came after a long absence.
  std::optional<Time> producers_seen_;
  std::optional<Time> consumers_seen_;
  Time arrival_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ACTIVITY_CHANNEL_RECORD_H_
