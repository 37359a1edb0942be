#include "server/rpc/gatekeeper.h"

#include "absl/strings/str_replace.h"
#include "core/base/status.h"
#include "core/rpc/grpc_status.h"
#include "server/access/policy.h"

namespace headrace::server {

namespace {

// gRPC writes it as ipv4:127.0.0.1:PORT or ipv6:%5B::1%5D:PORT.
Address PeerOf(const grpc::ServerContext& context) {
  const std::string peer = absl::StrReplaceAll(context.peer(), {{"%5B", "["}, {"%5D", "]"}});
  return Address::Parse(peer.substr(peer.find(':') + 1)).value_or(Address{""});
}

}  // namespace

absl::string_view MetadataOf(const grpc::ServerContext& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

absl::Status Gatekeeper::Admit(const grpc::ServerContext& context, Duration patience) {
  if (!start_) start_ = Clock::now();
  if (LocalUsers* const users = gate_.access.local_users)
    user_served_ = users->Check(PeerOf(context), gate_.access.places, patience);
  HEADRACE_RETURN_IF_ERROR(user_served_);
  HEADRACE_RETURN_IF_ERROR(Check(MetadataOf(context, "authorization")));
  HEADRACE_ASSIGN_OR_RETURN(permit_, gate_.limit.Take(caller_));
  return absl::OkStatus();
}

absl::Status Gatekeeper::CheckFirst(const google::protobuf::Message& request) {
  if (gate_.access.tokens.required()) {
    first_.reset(request.New());
    first_->CopyFrom(request);
  }
  return gate_.rpc.Authorize(caller_, &request);
}

absl::Status Gatekeeper::Recheck() {
  if (generation_ == gate_.access.tokens.generation()) return absl::OkStatus();
  return Annotate(Check(caller_.authorization), "the daemon has reloaded its tokens");
}

grpc::Status Gatekeeper::End(grpc::ServerContext& context, const absl::Status& status) {
  permit_.reset();
  if (gate_.observer) gate_.observer(method(), status.code(), Clock::now() - start());
  if (!user_served_.ok())
    context.AddTrailingMetadata(kSocketFolderMetadata, gate_.access.local_users->socket_folder());
  // With it, a client can also tell the daemon's own UNAVAILABLE from a lost connection.
  if (const Reason reason = ReasonOf(status);
      reason != Reason::kNone || absl::IsUnavailable(status))
    context.AddTrailingMetadata(kReasonMetadata, std::string(ReasonName(reason)));
  return ToGrpc(WithoutOtherNames(caller_, status));
}

absl::Status Gatekeeper::Check(absl::string_view authorization) {
  const uint64_t generation = gate_.access.tokens.generation();
  HEADRACE_ASSIGN_OR_RETURN(caller_, gate_.access.tokens.Authenticate(authorization));
  HEADRACE_RETURN_IF_ERROR(gate_.rpc.Authorize(caller_, first_.get()));
  generation_ = generation;
  return absl::OkStatus();
}

}  // namespace headrace::server
