#ifndef HEADRACE_SERVER_ETCD_LINK_H_
#define HEADRACE_SERVER_ETCD_LINK_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "core/rpc/dial.h"
#include "server/etcd/api.grpc.pb.h"
#include "server/etcd/canceller.h"
#include "server/etcd/options.h"

namespace headrace::server {

// The first key after all that start with `prefix`, which ends in a slash.
inline std::string EndOfPrefix(std::string prefix) {
  ++prefix.back();
  return prefix;
}

// A connection to one member of etcd, with its login. It is used until its first failure.
// Thread-safe.
class EtcdLink {
 public:
  struct Stubs {
    etcdserverpb::KV::Stub keys;
    etcdserverpb::Watch::Stub watches;
    etcdserverpb::Lease::Stub leases;
    etcdserverpb::Auth::Stub logins;
  };
  using Rpc = absl::FunctionRef<grpc::Status(Stubs&, grpc::ClientContext&)>;

  // Reads the files, and connects at the first call. `on_break` must not wait.
  static absl::StatusOr<std::shared_ptr<EtcdLink>> Create(const EtcdOptions& options,
                                                          const Address& member,
                                                          std::function<void()> on_break);

  // Logs in first where that is due, and so may run `rpc` twice. UNAVAILABLE means that the link
  // is broken, and that a write may have been made; with any other error etcd has refused it.
  absl::Status Call(Rpc rpc, Time deadline, Canceller* canceller = nullptr);

  // Ends its calls.
  void Break(const absl::Status& cause);
  // OK until it is broken.
  absl::Status fault() const;

  const Address& member() const { return member_; }
  const Credentials& credentials() const { return credentials_; }

 private:
  EtcdLink(Address member, Credentials credentials, const std::shared_ptr<grpc::Channel>& channel);

  absl::Status CallWith(const std::string& token, Rpc rpc, Time deadline, Canceller* canceller);
  // A token other than `spent`.
  absl::StatusOr<std::string> TokenAfter(const std::string& spent, Time deadline,
                                         Canceller* canceller);

  const Address member_;
  const Credentials credentials_;
  etcdserverpb::AuthenticateRequest login_;
  std::function<void()> on_break_;
  Stubs stubs_;
  Canceller calls_;
  mutable Mutex mutex_;
  std::string token_ ABSL_GUARDED_BY(mutex_);
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ETCD_LINK_H_
