#ifndef HEADRACE_SERVER_HTTP_CONNECTION_LOOP_H_
#define HEADRACE_SERVER_HTTP_CONNECTION_LOOP_H_

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/mutex.h"
#include "server/access/certificates.h"

namespace headrace::server {

// Carries one request and its answer on each HTTP connection. One thread does all the reading and
// writing, so a slow client holds no thread. Past a limit it closes the oldest connection of the
// address that takes the most, so a flood does not shut out whoever comes next.
class ConnectionLoop {
 public:
  static constexpr size_t kMaxConnections = 256;
  static constexpr size_t kMaxHeadBytes = 16 << 10;
  static constexpr size_t kMaxUnsentBytes = 64 << 20;
  // From the connection's start: for the request to arrive, and for the answer to be taken.
  static constexpr auto kRequestTimeout = std::chrono::seconds(5);
  static constexpr auto kTotalTimeout = std::chrono::seconds(30);

  struct Exchange {
    // The request line and the headers. A body is never read.
    std::string head;
    // Then `head` is only the start.
    bool too_large = false;
    bool has_client_certificate = false;
    // Set by Finish().
    std::string answer;
    std::atomic<bool> answered = false;
  };

  // Runs on the loop's thread and must not wait. The exchange expires with its connection.
  using Begin = std::function<void(const std::shared_ptr<Exchange>&)>;

  // `wake` is a non-blocking eventfd. `certificates` is null for no TLS.
  ConnectionLoop(Descriptor wake, const Certificates* certificates, Begin begin);
  ~ConnectionLoop();

  // These are thread-safe. Add() waits while the loop is behind with new connections.
  void Add(Descriptor socket);
  void Finish(Exchange& exchange, std::string answer);
  // Closes every connection. Add() and Finish() then do nothing.
  void Stop();

 private:
  struct Connection;

  void Run();
  // False once it has been stopped.
  bool TakeArrivals();
  // False when the connection is done.
  bool Advance(Connection& connection, bool ready);
  bool Receive(Connection& connection);
  void Shed(size_t limit, size_t (*weight)(const Connection&));

  const Descriptor wake_;
  const Certificates* const certificates_;
  const Begin begin_;
  std::list<Connection> connections_;  // The oldest first.
  Mutex mutex_;
  CondVar taken_;
  std::vector<Descriptor> arrivals_ ABSL_GUARDED_BY(mutex_);
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_HTTP_CONNECTION_LOOP_H_
