#ifndef HEADRACE_SERVER_RPC_REPLY_H_
#define HEADRACE_SERVER_RPC_REPLY_H_

#include <grpcpp/support/status.h>

#include <atomic>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "core/rpc/grpc_status.h"

namespace headrace::server {

template <typename Message>
grpc::Status Reply(absl::StatusOr<Message> result, Message* response) {
  if (!result.ok()) return ToGrpc(result.status());
  *response = *std::move(result);
  return grpc::Status::OK;
}

// Bounds the streams of one kind that each hold a thread, so that other calls still get one.
class StreamLimit {
 public:
  StreamLimit(int limit, const char* kind) : limit_(limit), kind_(kind) {}

  template <typename Serve>
  grpc::Status Run(Serve serve) {
    const absl::Status status = ++count_ <= limit_
                                    ? serve()
                                    : absl::ResourceExhaustedError(absl::StrCat(
                                          "the daemon serves at most ", limit_, " ", kind_));
    --count_;
    return ToGrpc(status);
  }

 private:
  const int limit_;
  const char* const kind_;
  std::atomic<int> count_ = 0;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_REPLY_H_
