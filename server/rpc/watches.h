#ifndef HEADRACE_SERVER_RPC_WATCHES_H_
#define HEADRACE_SERVER_RPC_WATCHES_H_

#include <grpcpp/server_context.h>

#include <atomic>
#include <string>

#include "absl/functional/function_ref.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "server/rpc/reply.h"
#include "server/settings/watcher.h"

namespace headrace::server {

// Serves the streams that follow a job's settings. Thread-safe.
class Watches {
 public:
  explicit Watches(Settings& settings) : settings_(settings) {}

  // Calls `send` with each snapshot until it returns false, the client leaves, or Close().
  grpc::Status Serve(const grpc::ServerContext& context, const std::string& job,
                     absl::FunctionRef<bool(v1::Snapshot)> send) {
    return limit_.Run([&] {
      HEADRACE_RETURN_IF_ERROR(CheckName("job", job));
      SettingsWatcher watcher(settings_, job);
      while (!closed_ && !context.IsCancelled()) {
        std::optional<v1::Snapshot> snapshot = watcher.Next(Clock::now() + kCancelPollInterval);
        if (snapshot && !send(*std::move(snapshot))) break;
      }
      return absl::UnavailableError("the daemon is stopping");
    });
  }

  // Otherwise they would hold up the server's shutdown.
  void Close() { closed_ = true; }

 private:
  static constexpr auto kCancelPollInterval = std::chrono::milliseconds(250);

  Settings& settings_;
  StreamLimit limit_{256, "watches"};
  std::atomic<bool> closed_ = false;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_WATCHES_H_
