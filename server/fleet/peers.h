#ifndef HEADRACE_SERVER_FLEET_PEERS_H_
#define HEADRACE_SERVER_FLEET_PEERS_H_

#include <google/protobuf/message.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/base/mutex.h"
#include "core/rpc/dial.h"
#include "server/access/caller.h"

namespace headrace::server {

// Calls other daemons with the caller's own token, so that a daemon needs none, and gives nobody
// more than they have. Thread-safe.
class Peers {
 public:
  struct Answer {
    std::string address;
    absl::Status status;
    std::unique_ptr<google::protobuf::Message> response;
  };

  // `credentials` is asked for each new connection.
  explicit Peers(std::function<Credentials()> credentials) : credentials_(std::move(credentials)) {}

  // Makes the same unary call at each address, all at once. The answers are in that order.
  std::vector<Answer> Ask(const Caller& caller, const std::vector<std::string>& addresses,
                          const google::protobuf::Message& request, Duration timeout);

 private:
  struct Link {
    std::shared_ptr<grpc::Channel> channel;
    Time used;
  };

  // Also says whether it has been used before.
  std::pair<std::shared_ptr<grpc::Channel>, bool> LinkTo(const std::string& address);
  void Drop(const std::string& address);
  void DropIdle();

  const std::function<Credentials()> credentials_;
  Mutex mutex_;
  std::map<std::string, Link> links_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_FLEET_PEERS_H_
