#ifndef HEADRACE_SERVER_CHANNEL_LOG_FILES_H_
#define HEADRACE_SERVER_CHANNEL_LOG_FILES_H_

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/file.h"
#include "server/channel/arena.h"
#include "server/channel/log_format.h"

namespace headrace::server {

// Names a segment, and keeps it on disk.
using LogPin = std::shared_ptr<const std::filesystem::path>;

// One change to a log's files.
struct LogStep {
  enum class Kind { kStartSegment, kAppend, kDeleteSegment };

  Kind kind = Kind::kAppend;
  LogPin segment;       // The one to start or to delete.
  stored::Event event;  // A segment starts with a checkpoint.
  ByteSpan data;
  std::shared_ptr<Block> block;  // It holds `data`.
  uint64_t ticket = 0;

  // Whether a client may be told of it only if it is stored. To forget any other costs at most a
  // flagged repeat.
  bool vital() const {
    return kind == Kind::kAppend && (!event.has_progress() || event.progress().stopped());
  }
};

// A durable channel's folder of segments. Each starts with a checkpoint, so the newest holds the
// state and the older ones matter only for their batches. Every call waits for the disk, so none is
// made under a lock. It keeps no descriptor between calls. Not thread-safe.
class LogFiles {
 public:
  struct Segment {
    uint64_t number = 0;
    LogPin pin;
    std::unique_ptr<Mapping> contents;
    // Of its checkpoint.
    std::string incarnation_id;
    v1::ChannelOptions options;

    // Only a few MiB of the file are resident at a time, as it may be as large as the channel.
    absl::Status ForEachRecord(RecordVisitor visit) const;
  };
  struct Outcome {
    size_t stored = 0;  // These first steps have taken effect, and the others have not.
    absl::Status failure;
  };

  explicit LogFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // One of these two comes first, and says whether writes are synced.
  absl::Status Create(bool sync);
  // Oldest segment first. RESOURCE_EXHAUSTED says nothing of the files. DATA_LOSS names a file that
  // is damaged, or has gone since it was written.
  absl::StatusOr<std::vector<Segment>> Read();

  // Syncs them together. After Read() or a failure, the first must start a segment. A batch is
  // refused while the disk is nearly full, so that what frees room can still be written.
  Outcome Write(std::span<const LogStep> steps);

  // Deletes a log's folder such that a crash leaves it whole or hidden.
  static absl::Status Remove(const std::filesystem::path& folder, bool sync);

 private:
  absl::Status Take(const LogStep& step, Descriptor& file);
  absl::Status StartSegment(const LogStep& step);
  absl::Status Append(const LogStep& step, Descriptor& file);
  absl::Status CheckRoom(const Descriptor& file, uint64_t bytes);
  // Of what has been appended to `file`, which it closes. On failure that is taken back.
  absl::Status Sync(Descriptor file);

  const std::filesystem::path folder_;
  bool sync_ = true;
  bool has_reserve_ = false;
  std::filesystem::path newest_;
  uint64_t size_ = 0;
  uint64_t synced_size_ = 0;
  uint64_t checkpoint_size_ = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_LOG_FILES_H_
