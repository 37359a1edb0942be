#include "client/job/step_meter.h"

#include <algorithm>
#include <utility>

namespace headrace {
namespace {

// Taking a batch that is there takes less, and no producer could shorten it.
constexpr auto kLeastWait = std::chrono::microseconds(100);
constexpr auto kLeastSample = std::chrono::milliseconds(50);
constexpr auto kKeptTime = std::chrono::minutes(5);
constexpr size_t kMaxSamples = 512;

}  // namespace

void StepMeter::Totals::Add(const Totals& other) {
  steps += other.steps;
  batches += other.batches;
  length += other.length;
  starved += other.starved;
  for (size_t feed = 0; feed < kMaxFeeds; ++feed)
    starved_by_feed[feed] += other.starved_by_feed[feed];
}

void StepMeter::Totals::CopyTo(v1::RankTimings::Sample& sample) const {
  sample.set_steps(steps);
  sample.set_batches(batches);
  sample.set_seconds(static_cast<float>(Seconds(length)));
  sample.set_starved_seconds(static_cast<float>(Seconds(std::min(starved, length))));
}

size_t StepMeter::AddFeed(const v1::RankTimings::Feed& feed) {
  MutexLock lock(mutex_);
  size_t number = std::ranges::find_if(feeds_,
                                       [&](const auto& known) {
                                         return known.channel() == feed.channel() &&
                                                known.group() == feed.group();
                                       }) -
                  feeds_.begin();
  if (number == feeds_.size()) number = feeds_added_++ % kMaxFeeds;
  feeds_.resize(std::max(feeds_.size(), number + 1));
  feeds_[number] = feed;
  return number;
}

bool StepMeter::BeginWait(size_t feed, Time now) {
  MutexLock lock(mutex_);
  elsewhere_[feed] = warm_ && stepper_ != std::this_thread::get_id();
  if (!elsewhere_[feed] && waiters_++ == 0) waiting_since_ = now;
  return !elsewhere_[feed];
}

void StepMeter::EndWait(size_t feed, bool got_batch, Time now) {
  MutexLock lock(mutex_);
  --waiters_;
  if (got_batch) ++step_.batches;
  const Duration waited = now - std::exchange(waiting_since_, now);
  if (waited < kLeastWait) return;
  step_.starved += waited;
  step_.starved_by_feed[feed] += waited;
}

void StepMeter::EndStep(Time now) {
  MutexLock lock(mutex_);
  Totals step = std::exchange(step_, {});
  if (waiters_ > 0) step.starved += now - std::exchange(waiting_since_, now);
  stepper_ = std::this_thread::get_id();
  step.steps = 1;
  step.length = now - std::exchange(step_began_, now);
  if (!std::exchange(warm_, true)) return;
  if (samples_.empty() || samples_.back().length >= kLeastSample) samples_.emplace_back();
  samples_.back().Add(step);
  sampled_ += step.length;
  while (samples_.size() > kMaxSamples || sampled_ - samples_.front().length > kKeptTime) {
    sampled_ -= samples_.front().length;
    samples_.pop_front();
  }
}

v1::RankTimings StepMeter::Describe(Time now) const {
  v1::RankTimings timings;
  MutexLock lock(mutex_);
  Totals current = step_;
  current.length = now - step_began_;
  if (waiters_ > 0) current.starved += now - waiting_since_;
  current.CopyTo(*timings.mutable_current());
  Totals all = current;
  for (const Totals& sample : samples_) {
    sample.CopyTo(*timings.add_samples());
    all.Add(sample);
  }
  for (size_t feed = 0; feed < feeds_.size(); ++feed) {
    if (elsewhere_[feed]) continue;
    (*timings.add_feeds() = feeds_[feed]).set_starved_seconds(Seconds(all.starved_by_feed[feed]));
  }
  return timings;
}

}  // namespace headrace
