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
  if (other.collective) collective = collective.value_or(Duration()) + *other.collective;
  for (size_t feed = 0; feed < kMaxFeeds; ++feed)
    starved_by_feed[feed] += other.starved_by_feed[feed];
}

void StepMeter::Totals::CopyTo(v1::RankTimings::Sample& sample) const {
  sample.set_steps(steps);
  sample.set_batches(batches);
  sample.set_seconds(static_cast<float>(Seconds(length)));
  sample.set_starved_seconds(static_cast<float>(Seconds(std::min(starved, length))));
  if (collective) sample.set_collective_seconds(static_cast<float>(Seconds(*collective)));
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
  elsewhere_[feed] = warm_ && !OnStepper();
  if (!elsewhere_[feed] && !std::exchange(waiting_, true)) waiting_since_ = now;
  return !elsewhere_[feed];
}

void StepMeter::EndWait(size_t feed, bool got_batch, Time now) {
  MutexLock lock(mutex_);
  if (warm_ && !OnStepper()) return;
  if (got_batch) ++step_.batches;
  const Duration waited = now - waiting_since_;
  if (!std::exchange(waiting_, false) || waited < kLeastWait) return;
  step_.starved += waited;
  step_.starved_by_feed[feed] += waited;
  if (open_collectives_ > 0) collective_since_ += waited;
}

void StepMeter::BeginCollective(Time now) {
  MutexLock lock(mutex_);
  if (!OnStepper() || open_collectives_++ > 0) return;
  collective_since_ = now;
  if (!step_.collective) step_.collective = Duration();
}

void StepMeter::EndCollective(Time now) {
  MutexLock lock(mutex_);
  if (!OnStepper() || open_collectives_ == 0 || --open_collectives_ > 0) return;
  step_.collective = step_.collective.value_or(Duration()) + (now - collective_since_);
}

StepMeter::Totals StepMeter::StepSoFar(Time now) const {
  Totals step = step_;
  step.length = now - step_began_;
  if (waiting_) step.starved += now - waiting_since_;
  if (open_collectives_ > 0 && step.collective)
    *step.collective += (waiting_ ? waiting_since_ : now) - collective_since_;
  return step;
}

void StepMeter::EndStep(Time now) {
  MutexLock lock(mutex_);
  Totals step = StepSoFar(now);
  step.steps = 1;
  step_ = {};
  if (step.collective) step_.collective = Duration();
  step_began_ = collective_since_ = now;
  // What another thread is waiting for does not hold this one up.
  waiting_ = false;
  if (!OnStepper()) open_collectives_ = 0;
  stepper_ = std::this_thread::get_id();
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
  const Totals current = StepSoFar(now);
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
