#include "client/stream/wait_causes.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/names.h"
#include "core/base/units.h"

namespace headrace {
namespace {

std::string Count(uint64_t count, absl::string_view noun) {
  if (count == 0) return absl::StrCat("no ", noun, " is attached");
  return absl::StrCat(count, " ", noun, count == 1 ? " is" : "s are", " attached");
}

std::string Depth(const v1::Channel& channel) {
  return absl::StrCat("depth ", channel.depth(), " of ", channel.options().capacity(), " (",
                      FormatBytes(channel.depth_bytes()), " of ",
                      FormatBytes(channel.options().capacity_bytes()), ")");
}

std::string Holdup(const v1::Channel& channel) {
  std::string text;
  for (const v1::GroupInfo& group : channel.groups()) {
    const bool slowest = group.name() == channel.slowest_group();
    if (slowest) absl::StrAppend(&text, "; group ", Quote(group.name()), " is furthest behind");
    if (slowest && group.consumers().empty()) absl::StrAppend(&text, " and has no consumer");
    const auto attached = static_cast<uint32_t>(group.consumers_size());
    if (!group.stopped() && attached > 0 && attached < channel.options().ranks()) {
      absl::StrAppend(&text, "; group ", Quote(group.name()), " has only ", attached, " of ",
                      channel.options().ranks(), " ranks attached");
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
  return absl::StrCat("the channel is full at ", Depth(channel), reserved, "; ",
                      Count(consumers, "consumer"), Holdup(channel));
}

std::string WhyPopWaits(const v1::Channel& channel, uint64_t held) {
  std::string text = absl::StrCat(Depth(channel), "; ", Count(channel.producers_size(), "producer"),
                                  LastDetach(channel), "; ");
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
