#include "server/channel/log_files.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <map>

#include "absl/strings/numbers.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/base/units.h"
#include "server/channel/options.h"

namespace headrace::server {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kResidentBytes = 4 * kMiB;
constexpr uint64_t kSpareDiskBytes = 1 * kMiB;
// A file that is deleted when others have taken even the spare room.
constexpr char kReserveFile[] = "reserve";
constexpr off_t kReserveBytes = 256 * kKiB;

absl::Status SyncPath(const fs::path& path) {
  HEADRACE_ASSIGN_OR_RETURN(const Descriptor file, OpenFile(path, O_RDONLY));
  // Some file systems have no sync for a folder.
  if (fsync(file.get()) == 0 || errno == EINVAL) return absl::OkStatus();
  return SystemError(absl::StrCat("cannot sync ", path.string()));
}

}  // namespace

absl::Status LogFiles::Segment::ForEachRecord(RecordVisitor visit) const {
  const std::span<std::byte> whole = contents->bytes();
  const auto evict = [&] { madvise(whole.data(), whole.size(), MADV_DONTNEED); };
  const std::byte* evicted_at = whole.data();
  const absl::Status status = DecodeSegment(whole, [&](const LogRecord& record) {
    if (std::cmp_greater(record.data.data() - evicted_at, kResidentBytes)) {
      evicted_at = record.data.data();
      evict();
    }
    return visit(record);
  });
  evict();
  return status;
}

absl::Status LogFiles::Create(bool sync) {
  sync_ = sync;
  HEADRACE_RETURN_IF_ERROR(MakeFolder(folder_));
  if (!sync_) return absl::OkStatus();
  // The folder of all logs may be new as well.
  HEADRACE_RETURN_IF_ERROR(SyncPath(folder_.parent_path()));
  return SyncPath(folder_.parent_path().parent_path());
}

absl::StatusOr<std::vector<LogFiles::Segment>> LogFiles::Read() {
  std::map<uint64_t, fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end;
       entry.increment(error)) {
    uint64_t number = 0;
    if (entry->path().extension() == ".log" &&
        absl::SimpleAtoi(entry->path().stem().string(), &number)) {
      files[number] = entry->path();
    }
  }
  if (error) {
    errno = error.value();
    return SystemError(folder_.string());
  }
  if (!newest_.empty() && (files.empty() || files.rbegin()->second != newest_))
    return absl::DataLossError(absl::StrCat(newest_.string(), " has been deleted"));

  std::vector<Segment> segments;
  uint64_t torn_bytes = 0;
  for (const auto& [number, path] : files) {
    Segment& segment = segments.emplace_back(number, std::make_shared<fs::path>(path));
    HEADRACE_ASSIGN_OR_RETURN(segment.contents, Mapping::OfFile(path));
    const ByteSpan whole = segment.contents->bytes();
    const absl::Status sound = segment.ForEachRecord([&](const LogRecord& record) {
      if (record.event.has_checkpoint()) {
        segment.incarnation_id = record.event.checkpoint().incarnation_id();
        segment.options = record.event.checkpoint().options();
      }
      torn_bytes = std::to_address(whole.end()) - std::to_address(record.data.end());
      return absl::OkStatus();
    });
    HEADRACE_RETURN_IF_ERROR(Annotate(sound, path.string()));
  }
  if (segments.empty()) return segments;
  newest_ = *segments.back().pin;
  LOG_IF(WARNING, torn_bytes > 0) << "Dropped a torn write of " << FormatBytes(torn_bytes)
                                  << " at the end of " << newest_.string();
  sync_ = Syncs(segments.back().options);
  if (!sync_) return segments;
  // A daemon that was killed may have left writes unsynced, which this one will confirm.
  for (const Segment& segment : segments) HEADRACE_RETURN_IF_ERROR(SyncPath(*segment.pin));
  HEADRACE_RETURN_IF_ERROR(SyncPath(folder_));
  return segments;
}

LogFiles::Outcome LogFiles::Write(std::span<const LogStep> steps) {
  Outcome outcome;
  Descriptor file;
  size_t taken = 0;
  for (const LogStep& step : steps) {
    const bool appends = step.kind == LogStep::Kind::kAppend;
    if (!appends) {
      // A checkpoint counts on the batches before it, and a deletion on the acknowledgements.
      outcome.failure = Sync(std::exchange(file, {}));
      if (!outcome.failure.ok()) return outcome;
    }
    outcome.failure = Take(step, file);
    if (absl::IsResourceExhausted(outcome.failure) && !step.event.has_accepted() &&
        unlink((folder_ / kReserveFile).c_str()) == 0) {
      has_reserve_ = false;
      outcome.failure = Take(step, file);
    }
    taken += outcome.failure.ok();
    if (!appends) outcome.stored = taken;
    if (!outcome.failure.ok()) break;
  }
  const absl::Status synced = Sync(std::move(file));
  if (synced.ok()) outcome.stored = taken;
  outcome.failure.Update(synced);
  return outcome;
}

absl::Status LogFiles::Take(const LogStep& step, Descriptor& file) {
  if (step.kind == LogStep::Kind::kAppend) return Append(step, file);
  if (step.kind == LogStep::Kind::kStartSegment) return StartSegment(step);
  unlink(step.segment->c_str());  // One that stays is found again at the next start.
  return absl::OkStatus();
}

absl::Status LogFiles::StartSegment(const LogStep& step) {
  const fs::path& path = *step.segment;
  const fs::path partial = path.string() + ".part";
  const std::string record = EncodeRecord(step.event, {});
  const std::string start =
      SegmentPreamble(sync_ ? kSegmentPreambleBytes + record.size() : kNeverSynced) + record;
  const auto write = [&]() -> absl::Status {
    HEADRACE_ASSIGN_OR_RETURN(const Descriptor file,
                              OpenFile(partial, O_WRONLY | O_CREAT | O_TRUNC));
    const ByteSpan parts[] = {std::as_bytes(std::span(start))};
    HEADRACE_RETURN_IF_ERROR(WriteAt(file.get(), 0, parts));
    if (sync_ && fdatasync(file.get()) != 0) return SystemError("cannot sync");
    if (rename(partial.c_str(), path.c_str()) != 0) return SystemError("cannot rename");
    return sync_ ? SyncPath(folder_) : absl::OkStatus();
  };
  if (const absl::Status status = write(); !status.ok()) {
    unlink(partial.c_str());
    unlink(path.c_str());
    return Annotate(status, path.string());
  }
  newest_ = path;
  size_ = synced_size_ = checkpoint_size_ = start.size();
  return absl::OkStatus();
}

absl::Status LogFiles::Append(const LogStep& step, Descriptor& file) {
  if (!file.valid()) {
    HEADRACE_ASSIGN_OR_RETURN(file, OpenFile(newest_, O_WRONLY));
  }
  const std::string head = EncodeRecord(step.event, step.data);
  if (step.event.has_accepted())
    HEADRACE_RETURN_IF_ERROR(CheckRoom(file, head.size() + step.data.size()));
  const ByteSpan parts[] = {std::as_bytes(std::span(head)), step.data};
  if (const absl::Status status = WriteAt(file.get(), size_, parts); !status.ok()) {
    // It only gives the room back: a torn record is harmless as the last of its segment.
    std::ignore = ftruncate(file.get(), static_cast<off_t>(size_));
    return Annotate(status, newest_.string());
  }
  size_ += head.size() + step.data.size();
  return absl::OkStatus();
}

absl::Status LogFiles::CheckRoom(const Descriptor& file, uint64_t bytes) {
  if (!has_reserve_) {
    const auto reserve = OpenFile(folder_ / kReserveFile, O_WRONLY | O_CREAT);
    has_reserve_ = reserve.ok() && posix_fallocate(reserve->get(), 0, kReserveBytes) == 0;
  }
  struct statvfs disk{};
  if (fstatvfs(file.get(), &disk) != 0) return absl::OkStatus();
  const uint64_t available = disk.f_bavail * disk.f_frsize;
  if (available >= bytes + kSpareDiskBytes + 2 * checkpoint_size_) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the disk under ", folder_.string(), " is full: ", FormatBytes(available),
                   " is free, and the batch takes ", FormatBytes(bytes)));
}

absl::Status LogFiles::Sync(Descriptor file) {
  if (size_ == synced_size_) return absl::OkStatus();
  absl::Status status;
  if (struct stat facts{};
      (sync_ && fdatasync(file.get()) != 0) || fstat(file.get(), &facts) != 0) {
    status = SystemError(absl::StrCat("cannot sync ", newest_.string()));
  } else if (facts.st_nlink == 0) {
    status = absl::DataLossError(absl::StrCat(newest_.string(), " has been deleted"));
  }
  // After a failed sync, the page cache would show what the disk lacks.
  if (!status.ok()) std::ignore = ftruncate(file.get(), static_cast<off_t>(size_ = synced_size_));
  if (status.ok() && sync_) {
    // It needs no sync of its own: until then, only later damage could pass for a power cut.
    const std::string preamble = SegmentPreamble(size_);
    const ByteSpan parts[] = {std::as_bytes(std::span(preamble))};
    WriteAt(file.get(), 0, parts).IgnoreError();
  }
  synced_size_ = size_;
  return status;
}

absl::Status LogFiles::Remove(const fs::path& folder, bool sync) {
  const fs::path hidden = folder.parent_path() / absl::StrCat(".deleted-", RandomHex(8));
  if (rename(folder.c_str(), hidden.c_str()) != 0) {
    return errno == ENOENT ? absl::OkStatus()
                           : SystemError(absl::StrCat("cannot delete ", folder.string()));
  }
  if (sync) HEADRACE_RETURN_IF_ERROR(SyncPath(folder.parent_path()));
  RemoveFolder(hidden).IgnoreError();  // The next start deletes what is left.
  return absl::OkStatus();
}

}  // namespace headrace::server
