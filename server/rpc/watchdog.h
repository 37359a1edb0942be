#ifndef HEADRACE_SERVER_RPC_WATCHDOG_H_
#define HEADRACE_SERVER_RPC_WATCHDOG_H_

#include <glog/logging.h>
#include <grpcpp/server_context.h>

#include <map>
#include <memory>
#include <thread>

#include "core/base/mutex.h"

namespace headrace::server {

// Cancels calls that wait too long for their clients, as gRPC's blocking reads and writes take
// no deadline. Thread-safe.
class Watchdog {
 public:
  // The call is safe once this has been destroyed, which must be before its context is.
  using Watch = std::shared_ptr<void>;

  explicit Watchdog(Duration timeout) : timeout_(timeout), thread_([this] { Run(); }) {}

  ~Watchdog() {
    {
      MutexLock lock(mutex_);
      stopping_ = true;
      stopped_.NotifyAll();
    }
    thread_.join();
  }

  // Cancels the call after one to one and a quarter timeouts.
  [[nodiscard]] Watch Start(grpc::ServerContextBase& context) {
    MutexLock lock(mutex_);
    const auto place = watched_.emplace(Clock::now() + timeout_, &context);
    return {this, [place](Watchdog* self) {
              MutexLock relock(self->mutex_);
              self->watched_.erase(place);
            }};
  }

 private:
  void Run() {
    MutexLock lock(mutex_);
    for (; !stopping_; stopped_.WaitUntil(mutex_, Clock::now() + timeout_ / 4)) {
      for (auto& [deadline, context] : watched_) {
        if (deadline > Clock::now()) break;
        if (context == nullptr) continue;
        LOG_EVERY_T(WARNING, 10) << "Ending a call from " << context->peer()
                                 << ", which has stalled";
        std::exchange(context, nullptr)->TryCancel();
      }
    }
  }

  const Duration timeout_;
  Mutex mutex_;
  CondVar stopped_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::multimap<Time, grpc::ServerContextBase*> watched_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_WATCHDOG_H_
