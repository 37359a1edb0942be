#include "server/proposals/live/channel_history.h"

#include <algorithm>

namespace headrace::server {
namespace {

// Not a round number, which could keep step with a training loop.
constexpr auto kInterval = std::chrono::milliseconds(173);
constexpr auto kKeptTime = std::chrono::minutes(5);
// Older looks are thinned out.
constexpr size_t kDenseLooks = 60;
constexpr auto kSparseInterval = std::chrono::seconds(3);
constexpr size_t kMaxProducers = 256;

std::vector<v1::Channel> WithClients(Registry& registry) {
  std::vector<v1::Channel> found;
  v1::ListChannelsRequest request;
  do {
    v1::ListChannelsResponse page = registry.List(request);
    for (v1::Channel& channel : *page.mutable_channels()) {
      const auto read = [](const v1::GroupInfo& group) { return !group.consumers().empty(); };
      if (std::ranges::any_of(channel.groups(), read)) found.push_back(std::move(channel));
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return found;
}

template <typename Value>
Value ValueOf(const std::map<std::string, Value>& values, const std::string& key) {
  const auto found = values.find(key);
  return found == values.end() ? Value() : found->second;
}

}  // namespace

ChannelHistory::ChannelHistory(Registry& channels)
    : channels_(channels), thread_([this] { Run(); }) {}

ChannelHistory::~ChannelHistory() {
  {
    MutexLock lock(mutex_);
    stopping_ = true;
    stopped_.NotifyAll();
  }
  thread_.join();
}

std::optional<LiveChannel> ChannelHistory::Between(const std::string& channel, Time begin,
                                                   Time end) {
  MutexLock lock(mutex_);
  const auto found = records_.find(channel);
  if (found == records_.end()) return std::nullopt;
  const Record& record = found->second;
  const auto from = std::ranges::lower_bound(record.looks, begin, {}, &Look::time);
  const auto to = std::ranges::upper_bound(record.looks, end, {}, &Look::time);
  if (to - from < 2) return std::nullopt;
  const Look& first = *from;
  const Look& last = to[-1];
  const auto share = [&](double seconds) {
    return std::clamp(100 * seconds / Seconds(last.time - first.time), 0.0, 100.0);
  };

  LiveChannel live = {channel, record.options.capacity(), record.options.capacity_bytes(),
                      record.options.ranks()};
  if (last.batches > 0)
    live.batch_bytes = static_cast<double>(last.bytes) / static_cast<double>(last.batches);
  for (const auto& [id, seconds] : last.blocked_seconds) {
    // A producer counts from 0 again when it reconnects.
    const double before = ValueOf(first.blocked_seconds, id);
    live.producers.push_back({id, share(seconds >= before ? seconds - before : seconds)});
  }
  for (const auto& [name, group] : last.groups) {
    const Group before = ValueOf(first.groups, name);
    live.holding_pct[name] = share(group.holding_seconds - before.holding_seconds);
    live.waiting_pct[name] = share(group.waiting_seconds - before.waiting_seconds);
    live.consumers[name] = group.consumers;
  }
  return live;
}

void ChannelHistory::Record::Add(const v1::Channel& channel, Time now) {
  if (std::exchange(incarnation_id, channel.incarnation_id()) != channel.incarnation_id())
    looks.clear();
  options = channel.options();
  Look look = {now, channel.accepted_batches(), channel.accepted_bytes()};
  bool full = false;
  for (const v1::ProducerInfo& producer : channel.producers()) {
    full |=
        producer.blocked() && !looks.empty() &&
        producer.blocked_seconds() > ValueOf(looks.back().blocked_seconds, producer.producer_id());
    if (look.blocked_seconds.size() < kMaxProducers)
      look.blocked_seconds[producer.producer_id()] = producer.blocked_seconds();
  }
  const double elapsed =
      looks.empty() ? 0 : Seconds(std::min<Duration>(now - looks.back().time, 10 * kInterval));
  for (const v1::GroupInfo& info : channel.groups()) {
    if (info.stopped()) continue;
    Group& group = look.groups[info.name()] =
        looks.empty() ? Group() : ValueOf(looks.back().groups, info.name());
    group.consumers = info.consumers_size();
    if (full && info.name() == channel.slowest_group()) group.holding_seconds += elapsed;
    if (std::ranges::any_of(info.consumers(), &v1::ConsumerInfo::waiting))
      group.waiting_seconds += elapsed;
  }
  looks.push_back(std::move(look));
  if (looks.size() <= kDenseLooks + 1) return;
  const auto aging = looks.end() - kDenseLooks - 1;
  if (aging->time - aging[-1].time < kSparseInterval) looks.erase(aging);
}

void ChannelHistory::Run() {
  MutexLock lock(mutex_);
  for (; !stopping_; stopped_.WaitUntil(mutex_, Clock::now() + kInterval)) {
    const Time now = Clock::now();
    for (const v1::Channel& channel : WithClients(channels_))
      records_[channel.name()].Add(channel, now);
    for (auto& [name, record] : records_) {
      while (!record.looks.empty() && now - record.looks.front().time > kKeptTime)
        record.looks.pop_front();
    }
    std::erase_if(records_, [](const auto& entry) { return entry.second.looks.empty(); });
    if (stopping_) break;
  }
}

}  // namespace headrace::server
