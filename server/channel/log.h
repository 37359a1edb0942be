#ifndef HEADRACE_SERVER_CHANNEL_LOG_H_
#define HEADRACE_SERVER_CHANNEL_LOG_H_

#include <filesystem>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/file.h"
#include "server/channel/log_format.h"

namespace headrace::server {

// A durable channel's folder of segments. Each starts with a checkpoint, so the
// newest holds the state and the older ones matter only for their batches. Writes
// reach the page cache, which outlives the daemon but not the host. Not thread-safe.
class Log {
 public:
  // Keeps a segment on disk.
  using Pin = std::shared_ptr<const std::filesystem::path>;

  struct Segment {
    Pin pin;
    std::unique_ptr<Mapping> contents;
    std::vector<LogRecord> records;
  };

  // Nothing can be appended before the first Checkpoint().
  explicit Log(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Reads the folder, oldest segment first. DATA_LOSS names a damaged file.
  absl::StatusOr<std::vector<Segment>> Read();

  // Starts a new segment. On failure the log is as it was.
  absl::Status Checkpoint(stored::Checkpoint checkpoint);

  // On failure nothing is recorded. A batch is refused while the disk is nearly
  // full, so that the acknowledgements that free it can still be written.
  absl::Status Append(const stored::Event& event, ByteSpan data = {});

  // Says that the state has moved on without a record. Until the next
  // checkpoint, nothing is appended or trimmed.
  void Invalidate() { file_ = {}; }

  bool WantsCheckpoint(bool channel_is_empty) const;
  Pin current() const { return segments_.back(); }

  // Deletes the older segments that nothing pins.
  void Trim();

  // Deletes a log's folder such that a crash leaves it whole or hidden.
  static absl::Status Remove(const std::filesystem::path& folder);

 private:
  const std::filesystem::path folder_;
  std::vector<Pin> segments_;
  uint64_t next_number_ = 1;
  Descriptor file_;
  uint64_t size_ = 0;
  uint64_t checkpoint_size_ = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_LOG_H_
