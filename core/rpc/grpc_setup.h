#ifndef HEADRACE_CORE_RPC_GRPC_SETUP_H_
#define HEADRACE_CORE_RPC_GRPC_SETUP_H_

#include <grpc/grpc.h>

#include <mutex>

#include "absl/synchronization/mutex.h"

namespace headrace {

// Call before using gRPC. It then stays up: shutting it down with its last channel
// and starting it again is slow and racy.
inline void StartGrpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian builds Abseil in debug mode, where each of gRPC's locks updates a global graph.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc_init();
  });
}

}  // namespace headrace

#endif  // HEADRACE_CORE_RPC_GRPC_SETUP_H_
