#include "server/rpc/dump_service.h"

#include "core/base/status.h"
#include "core/rpc/byte_buffer.h"
#include "server/dump/upload.h"

namespace headrace::server {

DumpService::DumpService(Features& features) : features_(features) {
  // Generated code has raw methods only for completion queues, whose threads must not wait.
  using Handler =
      grpc::internal::BidiStreamingHandler<DumpService, grpc::ByteBuffer, v1::UploadDumpsResponse>;
  const auto* service = v1::UploadDumpsRequest::descriptor()->file()->service(0);
  MarkMethodStreamed(service->FindMethodByName("UploadDumps")->index(),
                     new Handler(
                         [](DumpService* self, grpc::ServerContext*, UploadStream* stream) {
                           return self->uploads_.Run([&] { return self->ServeUpload(*stream); });
                         },
                         this));
}

absl::Status DumpService::ServeUpload(UploadStream& stream) {
  Upload upload(*features_.jobs, *features_.dump_dir);
  for (grpc::ByteBuffer buffer; stream.Read(&buffer);) {
    std::vector<grpc::Slice> slices;
    HEADRACE_ASSIGN_OR_RETURN(IncomingMessage message, FromByteBuffer(buffer, slices));
    HEADRACE_ASSIGN_OR_RETURN(const auto response, upload.Receive(std::move(message)));
    if (response && !stream.Write(*response)) break;
  }
  return absl::OkStatus();
}

}  // namespace headrace::server
