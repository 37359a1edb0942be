#include "server/channel/log_format.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/status.h"
#include "core/base/units.h"
#include "core/wire/batch_header.h"
#include "core/wire/data_state.h"
#include "server/channel/options.h"

namespace headrace::server {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Preamble {
  char magic[12] = "HEADRACELOG";
  uint32_t version = kLogFormatVersion;
};

// It follows from version 3 on.
struct [[gnu::packed]] SyncedSize {
  uint64_t bytes = kNeverSynced;
  uint32_t crc = 0;
};
static_assert(sizeof(Preamble) + sizeof(SyncedSize) == kSegmentPreambleBytes);

struct RecordHeader {
  uint64_t data_bytes;
  uint32_t event_bytes;
  uint32_t event_crc;
  uint32_t data_crc;
  uint32_t header_crc;  // Of the fields above: a damaged length must not pass for a torn tail.
};
static_assert(sizeof(RecordHeader) == kRecordHeaderBytes);

uint32_t Crc32c(ByteSpan bytes) {
  uint32_t crc = ~0u;
  while (!bytes.empty()) {
    const size_t count = std::min<size_t>(bytes.size(), kGiB);  // The length is an int.
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data())),
                      static_cast<int>(count), crc);
    bytes = bytes.subspan(count);
  }
  return ~crc;
}

uint32_t HeaderCrc(const RecordHeader& header) {
  return Crc32c(std::as_bytes(std::span(&header, 1)).first(offsetof(RecordHeader, header_crc)));
}

uint32_t CrcOf(uint64_t number) { return Crc32c(std::as_bytes(std::span(&number, 1))); }

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

bool ValidCheckpoint(const stored::Checkpoint& checkpoint) {
  const v1::ChannelOptions& options = checkpoint.options();
  const auto complete = CompleteOptions(options);
  if (!complete.ok() || !DescribeDifferences(options, *complete, *complete).empty()) return false;
  const auto groups = static_cast<uint32_t>(options.groups_size());
  Position earliest = checkpoint.has_origin() ? Position::From(checkpoint.origin().position())
                                              : Position{options.start_epoch(), 0};
  for (const stored::Round& round : checkpoint.rounds()) {
    const auto& waiting = round.waiting_groups();
    if (Position::From(round.position()) < earliest || round.position().round() == UINT64_MAX ||
        round.batches().empty() || std::cmp_greater(round.batches_size(), options.ranks()) ||
        waiting.empty() || *waiting.rbegin() >= groups ||
        std::adjacent_find(waiting.begin(), waiting.end(), std::greater_equal()) != waiting.end()) {
      return false;
    }
    earliest = Position::From(round.position()).NextRound();
  }
  const auto in_range = [](const stored::Producer& record) { return record.epoch() <= kMaxEpoch; };
  const auto known = [&](const stored::GroupProgress& group) { return group.group() < groups; };
  return Position::From(checkpoint.next_round().position()) >= earliest &&
         std::cmp_less(checkpoint.next_round().batches_size(), options.ranks()) &&
         std::all_of(checkpoint.producers().begin(), checkpoint.producers().end(), in_range) &&
         std::all_of(checkpoint.groups().begin(), checkpoint.groups().end(), known);
}

// Whether a record that passed its checksums is sound. `groups` is the checkpoint's, once that is
// past.
bool Plausible(const LogRecord& record, std::optional<int> groups) {
  const stored::Event& event = record.event;
  if (!groups) return event.has_checkpoint() && ValidCheckpoint(event.checkpoint());
  if (event.has_accepted()) {
    const auto layout = LayOut(event.accepted().header());
    return layout.ok() && layout->footprint_bytes == record.data.size();
  }
  if (event.has_progress()) return std::cmp_less(event.progress().group(), *groups);
  if (event.has_load()) {
    const v1::DataState& state = event.load().state();
    return CheckState(state, state.channel()).ok() && state.epoch() < kMaxEpoch;
  }
  return event.has_producer() || event.has_aborted();
}

absl::Status Damage(absl::string_view what, size_t offset) {
  return absl::DataLossError(absl::StrCat(what, " at byte ", offset));
}

}  // namespace

std::string SegmentPreamble(uint64_t synced_bytes) {
  return BytesOf(Preamble{}) + BytesOf(SyncedSize{synced_bytes, CrcOf(synced_bytes)});
}

std::string EncodeRecord(const stored::Event& event, ByteSpan data) {
  const std::string encoded = event.SerializeAsString();
  RecordHeader header = {.data_bytes = data.size(),
                         .event_bytes = static_cast<uint32_t>(encoded.size()),
                         .event_crc = Crc32c(std::as_bytes(std::span(encoded))),
                         .data_crc = Crc32c(data)};
  header.header_crc = HeaderCrc(header);
  return BytesOf(header) + encoded;
}

absl::Status DecodeSegment(ByteSpan segment, RecordVisitor visit) {
  Preamble preamble;
  if (segment.size() < sizeof(preamble) ||
      std::memcmp(segment.data(), preamble.magic, sizeof(preamble.magic)) != 0) {
    return Damage("no log signature", 0);
  }
  std::memcpy(&preamble, segment.data(), sizeof(preamble));
  if (preamble.version == 0 || preamble.version > kLogFormatVersion) {
    return absl::DataLossError(absl::StrCat("format version ", preamble.version,
                                            ", where this daemon reads 1 to ", kLogFormatVersion));
  }

  ByteSpan rest = segment.subspan(sizeof(preamble));
  SyncedSize synced;
  if (preamble.version >= 3) {
    if (rest.size() >= sizeof(synced)) std::memcpy(&synced, rest.data(), sizeof(synced));
    if (rest.size() < sizeof(synced) || synced.crc != CrcOf(synced.bytes))
      return Damage("a wrong checksum in the synced size", sizeof(preamble));
    rest = rest.subspan(sizeof(synced));
  }

  std::optional<int> groups;
  while (rest.size() >= sizeof(RecordHeader)) {
    const size_t offset = segment.size() - rest.size();
    // A power cut keeps any of the pages that were not synced, and nobody had heard of those.
    const bool may_be_torn = offset >= synced.bytes;
    RecordHeader header;
    std::memcpy(&header, rest.data(), sizeof(header));
    if (header.header_crc != HeaderCrc(header)) {
      // File systems fill a write that they lost with zeros.
      const auto is_zero = [](std::byte b) { return b == std::byte{0}; };
      if (synced.bytes == kNeverSynced ? std::ranges::all_of(rest, is_zero) : may_be_torn) break;
      return Damage("a wrong checksum in a record's header", offset);
    }
    rest = rest.subspan(sizeof(header));
    if (header.event_bytes > rest.size() || header.data_bytes > rest.size() - header.event_bytes) {
      break;
    }
    const ByteSpan event = rest.first(header.event_bytes);
    LogRecord record = {.data = rest.subspan(event.size(), header.data_bytes)};
    rest = rest.subspan(event.size() + record.data.size());
    if (header.event_crc != Crc32c(event) || header.data_crc != Crc32c(record.data)) {
      if (may_be_torn) break;
      return Damage("a wrong checksum in the record", offset);
    }
    if (!record.event.ParseFromArray(event.data(), static_cast<int>(event.size())) ||
        !Plausible(record, groups)) {
      return Damage("a record that makes no sense", offset);
    }
    if (!groups) groups = record.event.checkpoint().options().groups_size();
    HEADRACE_RETURN_IF_ERROR(visit(record));
  }
  return groups ? absl::OkStatus() : Damage("no checkpoint", sizeof(preamble));
}

}  // namespace headrace::server
