#ifndef HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_
#define HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/wire/span_reader.h"
#include "server/channel/stored.pb.h"

// The bytes of one log segment. docs/reference/storage.md describes them.

namespace headrace::server {

inline constexpr uint32_t kLogFormatVersion = 2;
inline constexpr uint64_t kRecordHeaderBytes = 24;

struct LogRecord {
  stored::Event event;
  ByteSpan data;  // Points into the segment.
};

// What a segment starts with.
std::string SegmentPreamble();

// The part of a record that goes before `data`.
std::string EncodeRecord(const stored::Event& event, ByteSpan data);

// Goes at `offset`, and says that all before it has been synced.
std::string SyncMark(uint64_t offset);

// Reads a segment, without the torn record that it may end in. If it has sync marks, anything may
// be torn past the last. What it returns starts with a checkpoint and is safe to give to
// Queue::Replay(). DATA_LOSS, with the offset, for any other damage.
absl::StatusOr<std::vector<LogRecord>> DecodeSegment(ByteSpan segment);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_
