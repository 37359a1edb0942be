// The slice codec must read any bytes as generated code does, and any header that
// it lets through must be safe to lay out.

#include <cstdint>
#include <cstdlib>

#include "core/wire/batch_header.h"
#include "tests/support/codec_oracle.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string wire(data + 1, data + size);
  const auto read = headrace::ReadWithSliceCodec(wire, {wire.size() * data[0] / 255});
  if (read != headrace::ReadWithProtobuf(wire)) std::abort();
  headrace::v1::PushRequest request;
  if (!read || !request.ParseFromString(*read)) return 0;
  for (const auto& batch : request.batches()) {
    const auto layout = headrace::LayOut(batch.header());
    if (layout.ok() &&
        layout->footprint_bytes > layout->charged_bytes + headrace::kFreeOverheadBytes) {
      std::abort();
    }
  }
  return 0;
}
