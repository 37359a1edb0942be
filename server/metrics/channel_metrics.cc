#include "server/metrics/channel_metrics.h"

#include "headrace/v1/channel.pb.h"

namespace headrace::server {
namespace {

void AddChannel(const v1::Channel& channel, Sheet& sheet) {
  const Sheet::Labels labels = {{"channel", channel.name()}};
  sheet.AddState("headrace_channel_state", "1 for the state that the channel is in.", labels,
                 *v1::ChannelState_descriptor(), channel.state());
  // Nothing else is known of it.
  if (channel.state() == v1::CHANNEL_STATE_DAMAGED) return;
  const auto add = [&](const std::string& name, const char* help, auto value) {
    sheet.Add("headrace_channel_" + name, help, labels, static_cast<double>(value));
  };
  add("depth_batches", "Batches that some group has not acknowledged.", channel.depth());
  add("depth_bytes", "The size of the unacknowledged batches.", channel.depth_bytes());
  add("capacity_batches", "The most unacknowledged batches.", channel.options().capacity());
  add("capacity_bytes", "The most unacknowledged bytes.", channel.options().capacity_bytes());
  add("epoch", "The epoch that is open for pushes.", channel.epoch());
  add("accepted_batches_total", "Batches accepted in this run.", channel.accepted_batches());
  add("accepted_bytes_total", "The size of the accepted batches.", channel.accepted_bytes());
  add("dropped_batches_total", "Batches discarded as an epoch's remainder.",
      channel.dropped_batches());
  add("redelivered_batches_total", "Batches popped as possible repeats.",
      channel.redelivered_batches());
  add("blocked_seconds_total", "Time waited for room, summed over the producers.",
      channel.push_blocked_seconds());
  add("starved_seconds_total", "Time waited for a batch, summed over the consumers.",
      channel.pop_starved_seconds());
  if (channel.has_seconds_since_last_push())
    add("last_push_age_seconds", "Time since the last batch.", channel.seconds_since_last_push());
  add("producers", "Attached producers.", channel.producers_size());
  add("expected_producers", "Producers that must end an epoch.", channel.options().producers());
  int consumers = 0;
  int waiting = 0;
  for (const v1::GroupInfo& group : channel.groups()) {
    consumers += group.consumers_size();
    for (const v1::ConsumerInfo& consumer : group.consumers()) waiting += consumer.waiting();
  }
  add("consumers", "Attached consumers, in all groups.", consumers);
  add("waiting_consumers", "Consumers that are waiting for a batch now.", waiting);
}

}  // namespace

void AddChannelMetrics(Registry& channels, const Caller& caller, Sheet& sheet) {
  v1::ListChannelsRequest request;
  do {
    const v1::ListChannelsResponse page = channels.List(request);
    for (const v1::Channel& channel : page.channels()) {
      if (caller.MayUseChannel(channel.name())) AddChannel(channel, sheet);
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
}

}  // namespace headrace::server
