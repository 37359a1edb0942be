#include "client/stream/wait_causes.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/base/names.h"
#include "core/base/units.h"
#include "core/wire/batch_header.h"

namespace headrace {
namespace {

std::string Count(uint64_t count, absl::string_view noun) {
  if (count == 0) return absl::StrCat("no ", noun, " is attached");
  return absl::StrCat(count, " ", noun, count == 1 ? " is" : "s are", " attached");
}

std::string Depth(const v1::Channel& channel) {
  return absl::StrCat("depth ", channel.depth(), " of ", DepthLimit(channel), " (",
                      FormatBytes(channel.depth_bytes()), " of ",
                      FormatBytes(channel.options().capacity_bytes()), ")");
}

uint32_t Lanes(const v1::Channel& channel) {
  return channel.options().ranks() * std::max(channel.options().replicas(), 1u);
}

// Empty unless some ranks have loaded a state and others have not.
std::string Loading(const v1::Channel& channel) {
  constexpr size_t kMaxNamed = 16;
  if (channel.groups().empty()) return "";
  const uint32_t replicas = Lanes(channel) / channel.options().ranks();
  std::set<uint32_t> loaded;
  for (const v1::ConsumerInfo& consumer : channel.groups(0).consumers()) {
    if (consumer.loading()) loaded.insert(consumer.rank() * replicas + consumer.replica());
  }
  if (loaded.empty()) return "";
  std::set<uint32_t> late;
  for (uint32_t lane = 0; lane < Lanes(channel) && late.size() < kMaxNamed; ++lane) {
    if (!loaded.contains(lane)) late.insert(lane / replicas);
  }
  return absl::StrCat("nothing is dealt until every rank has called load_state_dict",
                      late.empty() ? ", and has answered since; "
                                   : "; yet to do so: rank " + absl::StrJoin(late, ", ") + "; ");
}

// What the producers that matter are doing, if not pushing.
std::string Producers(const v1::Channel& channel) {
  std::string text;
  const auto& absent = channel.absent_producers();
  if (!absent.empty()) {
    const auto quoted = [](std::string* out, const std::string& id) { *out += Quote(id); };
    absl::StrAppend(&text, absent.size() > 1 ? "; producers " : "; producer ",
                    absl::StrJoin(absent, ", ", quoted),
                    absent.size() > 1 ? " are not attached: start them again"
                                      : " is not attached: start it again");
    if (channel.rewinds() > 0 && !channel.begun())
      text += ". One that feeds several hosts waits until all have loaded the same state";
  }
  if (!channel.awaited_producer().empty()) {
    absl::StrAppend(&text, "; it is the turn of producer ", Quote(channel.awaited_producer()));
  } else if (channel.options().order() == v1::ORDER_FIXED || channel.total_ranks() > 0) {
    if (channel.options().producers() > 1) text += "; no turn begins until all have attached";
  }
  const auto& all = channel.producers();
  const auto slowest = std::ranges::max_element(all, {}, &v1::ProducerInfo::replaying);
  if (slowest != all.end() && slowest->replaying() > 0) {
    absl::StrAppend(&text, "; producer ", Quote(slowest->producer_id()),
                    " cannot seek, and is replaying ", slowest->replaying(), " batches");
  }
  return text;
}

std::string Holdup(const v1::Channel& channel) {
  std::string text;
  for (const v1::GroupInfo& group : channel.groups()) {
    const bool slowest = group.name() == channel.slowest_group();
    if (slowest) absl::StrAppend(&text, "; group ", Quote(group.name()), " is furthest behind");
    if (slowest && group.consumers().empty()) absl::StrAppend(&text, " and has no consumer");
    const auto attached = static_cast<uint32_t>(group.consumers_size());
    if (!group.stopped() && attached > 0 && attached < Lanes(channel)) {
      absl::StrAppend(&text, "; group ", Quote(group.name()), " has only ", attached, " of ",
                      Lanes(channel), " ranks attached");
    }
  }
  return text;
}

std::string LastDetach(const v1::Channel& channel) {
  const bool short_handed =
      static_cast<uint32_t>(channel.producers_size()) < channel.options().producers();
  return short_handed && !channel.last_detach().empty() ? "; " + channel.last_detach() : "";
}

}  // namespace

std::string WhyPushWaits(const v1::Channel& channel, uint32_t epoch) {
  if (epoch > channel.epoch()) {
    return absl::StrCat("epoch ", channel.epoch(), " is open until ", channel.options().producers(),
                        " producers have ended it; ", Count(channel.producers_size(), "producer"),
                        LastDetach(channel));
  }
  uint64_t consumers = 0;
  for (const v1::GroupInfo& group : channel.groups()) consumers += group.consumers_size();
  const std::string reserved =
      channel.reserved_bytes() == 0
          ? ""
          : absl::StrCat(", with ", FormatBytes(channel.reserved_bytes()), " reserved for uploads");
  const bool in_turn = channel.shares_size() > 0 || channel.options().order() == v1::ORDER_FIXED;
  return absl::StrCat(
      Loading(channel), in_turn ? "it has no room before its turn at " : "the channel is full at ",
      Depth(channel), reserved,
      channel.headers_full() ? ", as its batches' headers and states have reached their bound" : "",
      "; ", Count(consumers, "consumer"), Holdup(channel), in_turn ? Producers(channel) : "");
}

std::string WhyFollowingWaits(const v1::Channel& channel) {
  return absl::StrCat("it has pushed all, and stays until a trainer has read to the end; ",
                      Depth(channel), Holdup(channel));
}

std::string WhyPopWaits(const v1::Channel& channel, uint64_t held) {
  std::string text = absl::StrCat(Loading(channel), Depth(channel), "; ",
                                  Count(channel.producers_size(), "producer"), LastDetach(channel),
                                  Producers(channel), "; ");
  absl::StrAppend(&text, channel.has_seconds_since_last_push()
                             ? absl::StrFormat("the last push was %.3g s ago",
                                               channel.seconds_since_last_push())
                             : "no push has been seen yet");
  if (channel.options().producers() > 1) {
    absl::StrAppend(&text, "; epoch ", channel.epoch(), " ends when ",
                    channel.options().producers(), " producers have ended it");
  }
  if (held > 0) absl::StrAppend(&text, "; this consumer has not acknowledged ", held, " batches");
  return text + Holdup(channel);
}

}  // namespace headrace
