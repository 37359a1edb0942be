#ifndef HEADRACE_SERVER_RPC_BLOCKING_CALL_H_
#define HEADRACE_SERVER_RPC_BLOCKING_CALL_H_

#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/sync_stream.h>

#include <vector>

#include "absl/status/status.h"
#include "core/wire/slice_codec.h"
#include "server/rpc/gatekeeper.h"
#include "server/rpc/watchdog.h"

namespace headrace::server {

// An admitted call that has a thread to itself. On the wire, every kind of RPC is a two-way
// stream, so even a unary request is not read until its token has been checked.
//
// Reads and writes return false at the stream's end, and once the call has failed: the client
// has stalled or left, a request is malformed, or the caller may not make it.
class BlockingCall {
 public:
  using Stream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

  BlockingCall(grpc::ServerContext& context, Stream& stream, Gatekeeper& gatekeeper,
               Watchdog& watchdog)
      : context_(context), stream_(stream), gatekeeper_(gatekeeper), watchdog_(watchdog) {}

  bool Read(google::protobuf::Message& request);
  // Leaves the bulk data where it lies, until the next read. After its first message, such a
  // stream may be silent for any time.
  bool ReadInPlace(IncomingMessage& request);

  bool Write(const google::protobuf::Message& response);
  // It leaves together with the status.
  void WriteLast(const google::protobuf::Message& response);

  // False once the client has left or the call has failed.
  bool Alive();
  const Caller& caller() const { return gatekeeper_.caller(); }
  // Why the call has failed, if it has.
  const absl::Status& failure() const { return failure_; }

 private:
  bool ReadBuffer(bool may_idle);
  bool Accept(bool parsed, const google::protobuf::Message& request);

  grpc::ServerContext& context_;
  Stream& stream_;
  Gatekeeper& gatekeeper_;
  Watchdog& watchdog_;
  grpc::ByteBuffer buffer_;
  std::vector<grpc::Slice> slices_;
  bool first_ = true;
  absl::Status failure_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_BLOCKING_CALL_H_
