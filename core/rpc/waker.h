#ifndef HEADRACE_CORE_RPC_WAKER_H_
#define HEADRACE_CORE_RPC_WAKER_H_

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>

#include "core/base/mutex.h"

namespace headrace {

// Lets any thread put a tag on a completion queue, at most once at a time.
class Waker {
 public:
  Waker(grpc::CompletionQueue& queue, void* tag) : queue_(queue), tag_(tag) {}

  // Never blocks on the queue's thread. Does nothing after Close().
  void Wake() {
    MutexLock lock(mutex_);
    if (closed_ || queued_.exchange(true)) return;
    alarm_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), tag_);
  }

  // The queue's thread calls this when the tag arrives, before it looks for work.
  // It takes no lock, as the thread that woke it may have lost its core while it holds that.
  void Arrived() { queued_.exchange(false); }

  // Returns whether the tag has yet to arrive; the waker must live until it has.
  bool Close() {
    MutexLock lock(mutex_);
    closed_ = true;
    return queued_;
  }

 private:
  grpc::CompletionQueue& queue_;
  void* const tag_;
  Mutex mutex_;
  grpc::Alarm alarm_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> queued_ = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace headrace

#endif  // HEADRACE_CORE_RPC_WAKER_H_
