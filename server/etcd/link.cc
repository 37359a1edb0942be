#include "server/etcd/link.h"

#include <grpcpp/channel.h>

#include "core/base/file.h"
#include "core/base/status.h"
#include "core/base/text_file.h"
#include "core/rpc/grpc_status.h"
#include "core/wire/text.h"

namespace headrace::server {
namespace {

constexpr size_t kMaxPasswordBytes = 1024;
constexpr size_t kMaxCauseBytes = 300;

absl::StatusOr<std::string> ReadPassword(const std::filesystem::path& path) {
  const absl::StatusOr<std::string> text = ReadWholeFile(path);
  if (!text.ok()) return InvalidArgument("cannot read the password: ", text.status().message());
  absl::string_view password = WithoutBom(*text);
  password = password.substr(0, password.find_last_not_of("\r\n") + 1);
  if (password.empty() || password.find_first_of("\r\n") != absl::string_view::npos ||
      WireText(password, kMaxPasswordBytes) != password) {
    return InvalidArgument(path.string(), " must hold the password alone, as one line of UTF-8");
  }
  return std::string(password);
}

bool LeavesDoubt(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsCancelled(status) || absl::IsInternal(status) || absl::IsUnknown(status) ||
         absl::IsUnimplemented(status);
}

}  // namespace

absl::StatusOr<std::shared_ptr<EtcdLink>> EtcdLink::Create(const EtcdOptions& options,
                                                           const Address& member,
                                                           std::function<void()> on_break) {
  HEADRACE_ASSIGN_OR_RETURN(const Credentials credentials,
                            ReadCredentials(options.ca, options.cert, options.key));
  std::shared_ptr<EtcdLink> self(
      new EtcdLink(member, credentials, Dial(member.ToString(), credentials)));
  self->on_break_ = std::move(on_break);
  if (options.user.empty()) return self;
  self->login_.set_name(options.user);
  HEADRACE_ASSIGN_OR_RETURN(*self->login_.mutable_password(), ReadPassword(options.password_file));
  return self;
}

EtcdLink::EtcdLink(Address member, Credentials credentials,
                   const std::shared_ptr<grpc::Channel>& channel)
    : member_(std::move(member)),
      credentials_(std::move(credentials)),
      stubs_{etcdserverpb::KV::Stub(channel), etcdserverpb::Watch::Stub(channel),
             etcdserverpb::Lease::Stub(channel), etcdserverpb::Auth::Stub(channel)} {}

absl::Status EtcdLink::Call(Rpc rpc, Time deadline, Canceller* canceller) {
  if (login_.name().empty()) return CallWith("", rpc, deadline, canceller);
  HEADRACE_ASSIGN_OR_RETURN(std::string token, TokenAfter("", deadline, canceller));
  absl::Status status = CallWith(token, rpc, deadline, canceller);
  // The second is for a token from before a change to etcd's users or roles.
  if (!absl::IsUnauthenticated(status) && !absl::IsInvalidArgument(status)) return status;
  HEADRACE_ASSIGN_OR_RETURN(token, TokenAfter(token, deadline, canceller));
  return CallWith(token, rpc, deadline, canceller);
}

void EtcdLink::Break(const absl::Status& cause) {
  {
    MutexLock lock(mutex_);
    if (!fault_.ok()) return;
    fault_ = absl::UnavailableError(Clip(cause.message(), kMaxCauseBytes));
  }
  calls_.Cancel();
  on_break_();
}

absl::Status EtcdLink::fault() const {
  MutexLock lock(mutex_);
  return fault_;
}

absl::Status EtcdLink::CallWith(const std::string& token, Rpc rpc, Time deadline,
                                Canceller* canceller) {
  grpc::ClientContext context;
  if (deadline != kNever)
    context.set_deadline(std::chrono::system_clock::now() + (deadline - Clock::now()));
  // A member that is cut off from the others then says so, and ends its watches.
  context.AddMetadata("hasleader", "true");
  if (!token.empty()) context.AddMetadata("token", token);
  absl::Status status;
  {
    const auto by_link = calls_.Cover(context);
    const auto by_caller = canceller ? canceller->Cover(context) : nullptr;
    status = FromGrpc(rpc(stubs_, context));
  }
  if (canceller && canceller->cancelled()) return absl::CancelledError("cancelled");
  if (!LeavesDoubt(status)) return status;
  Break(absl::IsDeadlineExceeded(status) ? absl::UnavailableError("no answer in time") : status);
  return fault();
}

absl::StatusOr<std::string> EtcdLink::TokenAfter(const std::string& spent, Time deadline,
                                                 Canceller* canceller) {
  if (MutexLock lock(mutex_); token_ != spent) return token_;
  etcdserverpb::AuthenticateResponse response;
  HEADRACE_RETURN_IF_ERROR(CallWith(
      "",
      [&](Stubs& stubs, grpc::ClientContext& context) {
        return stubs.logins.Authenticate(&context, login_, &response);
      },
      deadline, canceller));
  MutexLock lock(mutex_);
  return token_ = response.token();
}

}  // namespace headrace::server
