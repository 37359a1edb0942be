#include "client/dumps/daemon_dumps.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "core/base/file.h"
#include "core/base/units.h"
#include "core/dump/layout.h"
#include "core/tensor/npy.h"

namespace headrace {
namespace {

absl::StatusOr<v1::ListDumpsResponse> List(const Client& client, const v1::DumpFilter& filter) {
  v1::ListDumpsRequest request;
  *request.mutable_filter() = filter;
  return client.Call<v1::ListDumpsResponse>(request);
}

}  // namespace

absl::StatusOr<v1::ListDumpsResponse> ListDumps(const Client& client,
                                                const v1::DumpFilter& filter) {
  HEADRACE_ASSIGN_OR_RETURN(v1::ListDumpsResponse selected, List(client, filter));
  if (!selected.dumps().empty() || !filter.has_rank() || !selected.silent_daemons().empty())
    return selected;

  v1::DumpFilter any_rank;
  any_rank.set_job(filter.job());
  any_rank.set_run(filter.run());
  HEADRACE_ASSIGN_OR_RETURN(const v1::ListDumpsResponse all, List(client, any_rank));
  std::set<uint32_t> ranks;
  for (const v1::StepDump& dump : all.dumps()) ranks.insert(dump.rank());
  if (ranks.empty() || ranks.contains(filter.rank())) return selected;
  return absl::NotFoundError(
      absl::StrCat("job ", Quote(filter.job()), " has no dumps of rank ", filter.rank(),
                   filter.run().empty() ? "" : " in run " + Quote(filter.run()),
                   "; ranks with dumps: ", absl::StrJoin(ranks, ", ")));
}

std::vector<std::string> RunsByTime(const v1::ListDumpsResponse& listing) {
  std::map<std::string, std::pair<int64_t, int32_t>> written;
  for (const v1::StepDump& dump : listing.dumps()) {
    auto& latest = written[dump.run()];
    latest = std::max(latest, {dump.update_time().seconds(), dump.update_time().nanos()});
  }
  std::vector<std::string> runs;
  runs.reserve(written.size());
  for (const auto& entry : written) runs.push_back(entry.first);
  std::ranges::sort(runs, {}, [&](const std::string& run) { return std::pair(written[run], run); });
  return runs;
}

absl::StatusOr<v1::DumpIndex> DaemonDumps::ReadIndex(const v1::StepDump& dump) const {
  HEADRACE_ASSIGN_OR_RETURN(const std::string bytes, ReadIndexBytes(dump));
  absl::StatusOr<v1::DumpIndex> index = ParseIndex(bytes);
  if (!index.ok()) return Annotate(index.status(), dump.folder());
  return index;
}

absl::StatusOr<Tensor> DaemonDumps::ReadTensor(const v1::StepDump& dump,
                                               const std::string& file) const {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "headrace-XXXXXX";
  if (error)
    return FailedPrecondition("there is no temporary folder; set TMPDIR: ", error.message());
  const Descriptor copy(mkstemp(path.data()));
  if (!copy.valid()) return SystemError("cannot create " + path);
  const absl::Cleanup remove = [&path] { unlink(path.c_str()); };
  HEADRACE_RETURN_IF_ERROR(Annotate(Download(dump, file, copy.get()), "copying to " + path));
  absl::StatusOr<Tensor> tensor = ReadNpy(path);
  if (!tensor.ok()) return Annotate(tensor.status(), absl::StrCat(dump.folder(), "/", file));
  return tensor;
}

absl::StatusOr<v1::ListDumpFilesResponse> DaemonDumps::ListFiles(const v1::StepDump& dump) const {
  v1::ListDumpFilesRequest request;
  request.set_job(job_);
  request.set_folder(dump.folder());
  request.set_daemon(dump.daemon());
  return client_.Call<v1::ListDumpFilesResponse>(request);
}

absl::StatusOr<std::string> DaemonDumps::ReadIndexBytes(const v1::StepDump& dump) const {
  std::string bytes;
  HEADRACE_RETURN_IF_ERROR(Read(dump, kIndexFile, [&](uint64_t offset, absl::string_view part) {
    if (offset > kMaxIndexBytes) {
      return FailedPrecondition("the index of ", dump.folder(), " is over ",
                                FormatBytes(kMaxIndexBytes));
    }
    absl::StrAppend(&bytes, part);
    return absl::OkStatus();
  }));
  return bytes;
}

absl::Status DaemonDumps::Download(const v1::StepDump& dump, const std::string& file,
                                   int fd) const {
  return Read(dump, file, [fd](uint64_t offset, absl::string_view part) {
    const std::span<const std::byte> parts[] = {std::as_bytes(std::span(part.data(), part.size()))};
    return WriteAt(fd, offset, parts);
  });
}

absl::Status DaemonDumps::Read(const v1::StepDump& dump, const std::string& file, Sink sink) const {
  v1::ReadDumpFileRequest request;
  request.set_job(job_);
  request.set_folder(dump.folder());
  request.set_daemon(dump.daemon());
  request.set_name(file);
  for (uint64_t offset = 0, size = 0; offset == 0 || offset < size;) {
    request.set_offset_bytes(offset);
    HEADRACE_ASSIGN_OR_RETURN(const auto response, client_.Call<v1::ReadDumpFileResponse>(request));
    if (offset == 0) size = response.size_bytes();
    if (size == 0) break;
    const absl::string_view part = absl::string_view(response.data()).substr(0, size - offset);
    if (part.empty()) {
      return absl::DataLossError(
          absl::StrCat(dump.folder(), "/", file, " shrank while it was read; try again"));
    }
    HEADRACE_RETURN_IF_ERROR(sink(offset, part));
    if (on_bytes_) HEADRACE_RETURN_IF_ERROR(on_bytes_(part.size()));
    offset += part.size();
  }
  return absl::OkStatus();
}

}  // namespace headrace
