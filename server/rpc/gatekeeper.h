#ifndef HEADRACE_SERVER_RPC_GATEKEEPER_H_
#define HEADRACE_SERVER_RPC_GATEKEEPER_H_

#include <google/protobuf/message.h>
#include <grpcpp/server_context.h>

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "core/base/clock.h"
#include "server/access/call_limit.h"
#include "server/access/local_users.h"
#include "server/access/tokens.h"
#include "server/api/rpc.h"

namespace headrace::server {

// Hears of each call that has ended. It must not wait.
using CallObserver = std::function<void(const google::protobuf::MethodDescriptor& method,
                                        absl::StatusCode code, Duration time)>;

// What a server checks its callers against. The references must outlive it.
struct Access {
  const Tokens& tokens;
  // Null to serve every local user. `places` are the server's own.
  LocalUsers* local_users = nullptr;
  std::vector<Address> places;
};

// Empty if the call has no such metadata.
absl::string_view MetadataOf(const grpc::ServerContext& context, const char* key);

// Takes one call past the checks, in the order of its methods. One thread uses it.
class Gatekeeper {
 public:
  // What the calls of one RPC share.
  struct Gate {
    const Rpc& rpc;
    const Access& access;
    CallLimit& limit;
    const CallObserver& observer;
  };

  explicit Gatekeeper(const Gate& gate) : gate_(gate) {}

  // Before anything is read: checks the Unix user, the token and its role, and takes a permit. It
  // may be called again after UNAVAILABLE, for which see LocalUsers::Check().
  absl::Status Admit(const grpc::ServerContext& context, Duration patience = kDirectoryPatience);
  // Checks the names in the first request.
  absl::Status CheckFirst(const google::protobuf::Message& request);
  // Fails if a reload has taken away what let the call in. Cheap when there has been none.
  absl::Status Recheck();
  // Frees the permit, and gives the status to send.
  grpc::Status End(grpc::ServerContext& context, const absl::Status& status);

  const Caller& caller() const { return caller_; }
  const google::protobuf::MethodDescriptor& method() const { return gate_.rpc.method; }
  Time start() const { return *start_; }

 private:
  absl::Status Check(absl::string_view authorization);

  const Gate& gate_;
  std::optional<Time> start_;
  absl::Status user_served_;
  uint64_t generation_ = 0;
  Caller caller_;
  CallLimit::Permit permit_;
  std::unique_ptr<google::protobuf::Message> first_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_GATEKEEPER_H_
