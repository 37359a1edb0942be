// No segment may crash the reader, or the queue that its records are replayed into.

#include <cstdint>
#include <cstdlib>

#include "server/channel/log_format.h"
#include "server/channel/options.h"
#include "server/channel/queue.h"

namespace headrace::server {
namespace {

void Replay(const std::string& segment) {
  std::optional<Queue> queue;
  DecodeSegment(std::as_bytes(std::span(segment)), [&](const LogRecord& record) {
    if (!queue) queue.emplace(record.event.checkpoint().options());
    queue->Replay(record.event);
    return absl::OkStatus();
  }).IgnoreError();
  if (!queue) return;
  uint64_t batches = 0;
  queue->ForEachBatch([&](QueuedBatch&) { ++batches; });
  if (batches != queue->stored().batches) std::abort();
}

// Cuts the input into events and gives them right checksums, which a fuzzer cannot find.
std::string Frame(std::span<const uint8_t> input) {
  v1::ChannelOptions options;
  options.set_ranks(2);
  options.add_groups("a");
  options.add_groups("b");
  stored::Event event;
  *event.mutable_checkpoint() = Queue(*CompleteOptions(options)).Save();
  std::string segment = SegmentPreamble();
  while (!input.empty()) {
    const size_t length = std::min<size_t>(input[0], input.size() - 1);
    stored::Event change;
    if (change.ParseFromArray(input.data() + 1, static_cast<int>(length))) event.MergeFrom(change);
    input = input.subspan(1 + length);
    if (event.has_accepted() && !event.accepted().has_header()) {
      v1::TensorSpec& empty = *event.mutable_accepted()->mutable_header()->add_tensors();
      empty.set_name("x");
      empty.set_dtype(v1::DTYPE_BOOL);
      empty.add_shape(0);
    }
    segment += EncodeRecord(std::exchange(event, {}), {});
  }
  return segment;
}

}  // namespace

}  // namespace headrace::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace server = headrace::server;
  server::Replay(server::SegmentPreamble() + std::string(data, data + size));
  server::Replay(server::Frame({data, size}));
  return 0;
}
