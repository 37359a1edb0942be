#ifndef HEADRACE_SERVER_RPC_STREAM_LOOP_H_
#define HEADRACE_SERVER_RPC_STREAM_LOOP_H_

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "server/base/headroom.h"
#include "server/base/stream_session.h"
#include "server/rpc/gatekeeper.h"
#include "server/rpc/links.h"

namespace headrace::server {

using RawStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

// A two-way RPC that is served as raw bytes.
struct StreamMethod {
  // Makes the session from the call's first message.
  using Start = std::function<absl::StatusOr<std::unique_ptr<StreamSession>>(
      const Caller&, IncomingMessage, StreamSession::Wake)>;

  const Gatekeeper::Gate* gate;
  // Asks gRPC for the next call.
  std::function<void(grpc::ServerContext*, RawStream*, grpc::ServerCompletionQueue*, void* tag)>
      request;
  Start start;
};

// One thread that carries streams between gRPC and their sessions. It polls a
// completion queue itself: the callback API's own pollers sleep for 100 ms after
// each idle second.
class StreamLoop {
 public:
  // The server that owns `queue` must have started. A call has `attach_timeout` for its first
  // message.
  StreamLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue, std::vector<StreamMethod> methods,
             Links& links, Headroom& headroom, Duration attach_timeout);
  // The server must have shut down.
  ~StreamLoop();

 private:
  class Call;

  void Run();

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  const std::vector<StreamMethod> methods_;
  Links& links_;
  Headroom& headroom_;
  const Duration attach_timeout_;
  absl::flat_hash_set<Call*> calls_;  // Owned, by the loop's thread.
  std::thread thread_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_STREAM_LOOP_H_
