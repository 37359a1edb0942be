#ifndef HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_
#define HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/wire/span_reader.h"
#include "server/channel/stored.pb.h"

// The bytes of one log segment. docs/reference/storage.md describes them.

namespace headrace::server {

inline constexpr uint32_t kLogFormatVersion = 3;
inline constexpr uint64_t kRecordHeaderBytes = 24;

struct LogRecord {
  stored::Event event;
  ByteSpan data;  // Points into the segment.
};

inline constexpr uint64_t kSegmentPreambleBytes = 28;
// For a log that is not synced, in which no damage passes for a power cut.
inline constexpr uint64_t kNeverSynced = UINT64_MAX;

// What a segment starts with. It is written again after each sync, with the size that is now safe.
std::string SegmentPreamble(uint64_t synced_bytes = kNeverSynced);

// The part of a record that goes before `data`.
std::string EncodeRecord(const stored::Event& event, ByteSpan data);

// Reads a segment, without the torn record that it may end in, or what is damaged past its synced
// size. What it returns starts with a checkpoint and is safe to give to Queue::Replay(). DATA_LOSS,
// with the offset, for any other damage.
absl::StatusOr<std::vector<LogRecord>> DecodeSegment(ByteSpan segment);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_
