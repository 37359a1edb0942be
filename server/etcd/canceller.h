#ifndef HEADRACE_SERVER_ETCD_CANCELLER_H_
#define HEADRACE_SERVER_ETCD_CANCELLER_H_

#include <grpcpp/client_context.h>

#include <memory>
#include <set>

#include "core/base/mutex.h"

namespace headrace::server {

// Ends gRPC calls from another thread: those in progress and all later ones. Thread-safe.
class Canceller {
 public:
  // Covers the call for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> Cover(grpc::ClientContext& call) {
    MutexLock lock(mutex_);
    if (cancelled_) call.TryCancel();
    calls_.insert(&call);
    return {&call, [this](grpc::ClientContext* ended) {
              MutexLock relock(mutex_);
              calls_.erase(ended);
            }};
  }

  void Cancel() {
    MutexLock lock(mutex_);
    cancelled_ = true;
    for (grpc::ClientContext* call : calls_) call->TryCancel();
  }

  bool cancelled() const {
    MutexLock lock(mutex_);
    return cancelled_;
  }

 private:
  mutable Mutex mutex_;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  std::set<grpc::ClientContext*> calls_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ETCD_CANCELLER_H_
