#ifndef HEADRACE_SERVER_DUMP_UPLOAD_H_
#define HEADRACE_SERVER_DUMP_UPLOAD_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/wire/slice_codec.h"
#include "headrace/v1/dump.pb.h"
#include "server/dump/dump_dir.h"
#include "server/dump/dump_writer.h"
#include "server/jobs/jobs.h"

namespace headrace::server {

// One stream of DumpService.UploadDumps. It waits for the disk, so it has a thread of its own,
// and a slow disk holds up nothing but the rank's queue.
class Upload {
 public:
  Upload(Jobs& jobs, DumpDir& dir) : jobs_(jobs), dir_(dir) {}

  // Returns the answer, if there is one. An error ends the stream.
  absl::StatusOr<std::optional<v1::UploadDumpsResponse>> Receive(IncomingMessage message);

 private:
  absl::Status Register(const v1::UploadDumpsRequest& request);
  absl::Status Begin(v1::UploadDumpsRequest::Item& item);
  void Fill(SpanReader& data);

  Jobs& jobs_;
  DumpDir& dir_;
  std::optional<v1::UploadDumpsRequest::Attach> attach_;
  struct Named {
    std::string type, id, text;
  };
  std::vector<Named> operators_;
  size_t operator_bytes_ = 0;
  std::optional<DumpWriter> writer_;
  // Of the tensor that has begun, if one has.
  std::optional<uint64_t> missing_bytes_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_DUMP_UPLOAD_H_
