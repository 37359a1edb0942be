#include "server/activity/channel_history.h"

#include <algorithm>

#include "server/activity/verdict.h"

namespace headrace::server {
namespace {

// Not a round number, which could keep step with a training loop.
constexpr auto kInterval = std::chrono::milliseconds(173);
constexpr size_t kMaxDeletedRecords = 64;

v1::Channel AsCreated(const Channel& channel) {
  v1::Channel info;
  info.set_incarnation_id(channel.incarnation_id());
  *info.mutable_options() = channel.options();
  return info;
}

}  // namespace

ChannelHistory::Pulse ChannelHistory::Pulse::Of(Channel& channel) {
  const Queue& queue = channel.queue();
  Pulse pulse = {queue.next_sequence(), queue.stored().batches, queue.supply().open_epoch};
  for (const Member* member : channel.members()) {
    const bool producer = member->role() == Member::Role::kProducer;
    ++(producer ? pulse.producers : pulse.consumers);
    if (member->Waiting()) ++(producer ? pulse.blocked : pulse.starved);
  }
  return pulse;
}

ChannelHistory::ChannelHistory(Registry& channels) : channels_(channels) {
  MutexLock lock(mutex_);
  Scan(Clock::now());
  thread_ = std::thread([this] { Run(); });
}

ChannelHistory::~ChannelHistory() {
  {
    MutexLock lock(mutex_);
    stopping_ = true;
    stopped_.NotifyAll();
  }
  thread_.join();
}

v1::ListActivityResponse ChannelHistory::List(const v1::ListActivityRequest& request) {
  v1::ListChannelsRequest page_request;
  page_request.set_page_size(request.page_size());
  page_request.set_page_token(request.page_token());
  v1::ListChannelsResponse page = channels_.List(page_request);
  v1::ListActivityResponse response;
  response.set_next_page_token(page.next_page_token());
  MutexLock lock(mutex_);
  const Time now = Clock::now();
  for (v1::Channel& channel : *page.mutable_channels()) {
    v1::ChannelActivity& activity = *response.add_channels();
    Period recent;
    if (const auto found = entries_.find(channel.name()); found != entries_.end()) {
      const std::optional<ChannelRecord>& record = found->second.record;
      if (record && record->incarnation_id() == channel.incarnation_id()) {
        recent = record->Recent();
        record->AddSamples(now, request.has_max_samples() ? request.max_samples() : SIZE_MAX,
                           activity);
      }
    }
    if (recent.seconds > 0) {
      activity.set_window_seconds(recent.seconds);
      activity.set_batches_per_second(static_cast<double>(recent.batches) / recent.seconds);
      activity.set_bytes_per_second(static_cast<double>(recent.bytes) / recent.seconds);
      activity.set_producers_blocked_pct(recent.blocked_pct);
      activity.set_consumers_starved_pct(recent.starved_pct);
    }
    Verdict verdict = Judge(channel, recent);
    activity.set_bottleneck(verdict.bottleneck);
    activity.set_explanation(std::move(verdict.explanation));
    *activity.mutable_channel() = std::move(channel);
  }
  return response;
}

std::optional<ChannelHistory::Past> ChannelHistory::Between(const std::string& channel, Time begin,
                                                            Time end) {
  MutexLock lock(mutex_);
  const ChannelRecord* record = nullptr;
  if (const auto found = deleted_.find(channel); found != deleted_.end()) record = &found->second;
  if (const auto found = entries_.find(channel); found != entries_.end() && found->second.record)
    record = &*found->second.record;
  std::optional<Period> period = record ? record->Between(begin, end) : std::nullopt;
  if (!period) return std::nullopt;
  const Look& latest = record->latest();
  return Past{
      record->options(),
      static_cast<double>(latest.bytes) / std::max(static_cast<double>(latest.batches), 1.0),
      *std::move(period)};
}

void ChannelHistory::Run() {
  MutexLock lock(mutex_);
  while (!stopping_) {
    const Time due = *last_scan_ + kInterval;
    stopped_.WaitUntil(mutex_, due);
    if (const Time now = Clock::now(); now >= due) Scan(now);
  }
}

void ChannelHistory::Scan(Time now) {
  if (channels_.size() != entries_.size()) Relist();
  for (auto next = entries_.begin(); next != entries_.end();) {
    const absl::StatusOr<std::shared_ptr<Channel>> channel = channels_.Find(next->first);
    if (absl::IsNotFound(channel.status())) {
      const std::string name = next->first;
      Relist();
      next = entries_.upper_bound(name);
      continue;
    }
    if (channel.ok()) Visit(**channel, next->second, now);
    ++next;
  }
  std::erase_if(deleted_, [now](const auto& named) {
    return now - named.second.latest().until > ChannelRecord::kKeptTime;
  });
  last_scan_ = now;
}

void ChannelHistory::Relist() {
  std::map<std::string, Entry> gone = std::exchange(entries_, {});
  v1::ListChannelsRequest request;
  do {
    const v1::ListChannelsResponse page = channels_.List(request);
    for (const v1::Channel& channel : page.channels()) {
      entries_.insert(gone.extract(channel.name()));
      entries_.try_emplace(channel.name());
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  for (auto& [name, entry] : gone) {
    if (!entry.record) continue;
    deleted_.insert_or_assign(name, *std::move(entry.record));
    if (deleted_.size() <= kMaxDeletedRecords) continue;
    deleted_.erase(std::ranges::min_element(
        deleted_, {}, [](const auto& named) { return named.second.latest().until; }));
  }
}

void ChannelHistory::Visit(Channel& channel, Entry& entry, Time now) {
  std::optional<v1::Channel> info;
  const bool fresh = !entry.record || entry.record->incarnation_id() != channel.incarnation_id();
  {
    MutexLock lock(channel.mutex);
    const Pulse pulse = Pulse::Of(channel);
    if (std::exchange(entry.pulse, pulse) != pulse || fresh) info = channel.Describe();
  }
  if (!info) {
    entry.record->Hold(now);
  } else if (!last_scan_) {
    // It was recovered from its log, with the counters of an earlier daemon.
    entry.record.emplace(*info, now);
  } else {
    if (fresh) entry.record.emplace(AsCreated(channel), *last_scan_);
    entry.record->Add(*info, now);
  }
}

}  // namespace headrace::server
