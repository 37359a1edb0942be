#ifndef HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_
#define HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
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

// Passes on a segment's records, without the torn one that it may end in, or what is damaged past
// its synced size. They start with a checkpoint and are safe to give to Queue::Replay(). Stops at
// the first error of `visit`, or with DATA_LOSS and the offset at any other damage.
using RecordVisitor = absl::FunctionRef<absl::Status(const LogRecord&)>;
absl::Status DecodeSegment(ByteSpan segment, RecordVisitor visit);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_LOG_FORMAT_H_
