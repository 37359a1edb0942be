#include "server/http/connection_loop.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <map>

#include "server/http/socket.h"

namespace headrace::server {
namespace {

// A connection gets many turns before enough others have come to push it out.
constexpr size_t kArrivalsPerTurn = 8;
constexpr auto kLinger = std::chrono::seconds(1);
constexpr int kDeadlineCheckMs = 250;

}  // namespace

struct ConnectionLoop::Connection {
  // Each leads to the next. Closing with unread bytes could destroy the answer, hence kLingering.
  enum class Phase { kReceiving, kWorking, kSending, kLingering };

  Connection(Descriptor descriptor, const Certificates* certificates)
      : socket(std::move(descriptor), certificates) {}

  Socket socket;
  Phase phase = Phase::kReceiving;
  const Time start = Clock::now();
  Time deadline = start + kRequestTimeout;
  std::shared_ptr<Exchange> exchange = std::make_shared<Exchange>();
  absl::string_view unsent;
};

ConnectionLoop::ConnectionLoop(Descriptor wake, const Certificates* certificates, Begin begin)
    : wake_(std::move(wake)),
      certificates_(certificates),
      begin_(std::move(begin)),
      thread_([this] { Run(); }) {}

ConnectionLoop::~ConnectionLoop() { Stop(); }

void ConnectionLoop::Add(Descriptor socket) {
  MutexLock lock(mutex_);
  while (arrivals_.size() >= kArrivalsPerTurn && !stopped_) taken_.WaitUntil(mutex_, kNever);
  if (stopped_) return;
  arrivals_.push_back(std::move(socket));
  eventfd_write(wake_.get(), 1);
}

void ConnectionLoop::Finish(Exchange& exchange, std::string answer) {
  exchange.answer = std::move(answer);
  exchange.answered = true;
  eventfd_write(wake_.get(), 1);
}

void ConnectionLoop::Stop() {
  {
    MutexLock lock(mutex_);
    stopped_ = true;
    taken_.NotifyAll();
  }
  eventfd_write(wake_.get(), 1);
  if (thread_.joinable()) thread_.join();
  connections_.clear();
}

void ConnectionLoop::Run() {
  while (TakeArrivals()) {
    Shed(kMaxConnections, [](const Connection&) { return size_t{1}; });
    Shed(kMaxUnsentBytes, [](const Connection& connection) {
      const bool sending = connection.phase == Connection::Phase::kSending;
      return sending ? connection.exchange->answer.size() : 0;
    });
    std::vector<pollfd> watched = {{wake_.get(), POLLIN}};
    for (const Connection& connection : connections_) {
      const bool working = connection.phase == Connection::Phase::kWorking;
      watched.push_back(
          {working ? -1 : connection.socket.descriptor(), connection.socket.awaited()});
    }
    poll(watched.data(), watched.size(), connections_.empty() ? -1 : kDeadlineCheckMs);
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
    const pollfd* result = watched.data();
    for (auto next = connections_.begin(); next != connections_.end();) {
      const bool open = Advance(*next, (++result)->revents != 0) && Clock::now() < next->deadline;
      next = open ? std::next(next) : connections_.erase(next);
    }
  }
}

bool ConnectionLoop::TakeArrivals() {
  MutexLock lock(mutex_);
  for (Descriptor& socket : arrivals_) connections_.emplace_back(std::move(socket), certificates_);
  arrivals_.clear();
  taken_.NotifyAll();
  return !stopped_;
}

bool ConnectionLoop::Advance(Connection& connection, bool ready) {
  using Phase = Connection::Phase;
  if (connection.phase == Phase::kWorking) {
    if (!connection.exchange->answered) return true;
    connection.phase = Phase::kSending;
    connection.unsent = connection.exchange->answer;
  } else if (!ready) {
    return true;
  }
  if (connection.phase == Phase::kReceiving) return Receive(connection);
  if (connection.phase == Phase::kLingering) {
    std::string ignored;
    return connection.socket.Read(ignored) != Socket::Outcome::kEnded;
  }
  if (connection.socket.Write(connection.unsent) == Socket::Outcome::kEnded) return false;
  if (connection.unsent.empty()) {
    connection.socket.EndWriting();
    connection.exchange.reset();
    connection.phase = Phase::kLingering;
    connection.deadline = Clock::now() + kLinger;
  }
  return true;
}

bool ConnectionLoop::Receive(Connection& connection) {
  Exchange& exchange = *connection.exchange;
  const size_t searched = std::max<size_t>(exchange.head.size(), 2) - 2;
  if (connection.socket.Read(exchange.head) == Socket::Outcome::kEnded) return false;
  const size_t end = exchange.head.find("\n\r\n", searched);
  if (end != std::string::npos) exchange.head.resize(end + 3);
  exchange.too_large = exchange.head.size() > kMaxHeadBytes;
  if (end == std::string::npos && !exchange.too_large) return true;
  exchange.has_client_certificate = connection.socket.HasClientCertificate();
  connection.phase = Connection::Phase::kWorking;
  connection.deadline = connection.start + kTotalTimeout;
  begin_(connection.exchange);
  return true;
}

// One connection may exceed the limit alone, or the largest answers could never be had.
void ConnectionLoop::Shed(size_t limit, size_t (*weight)(const Connection&)) {
  while (true) {
    size_t total = 0;
    size_t heaviest = 0;
    for (const Connection& connection : connections_) {
      total += weight(connection);
      heaviest = std::max(heaviest, weight(connection));
    }
    if (total <= limit || total == heaviest) return;
    // By phase too, or idle connections would push out those of their address that are served.
    std::map<std::pair<absl::string_view, Connection::Phase>, size_t> taken;
    for (const Connection& each : connections_)
      taken[{each.socket.peer(), each.phase}] += weight(each);
    connections_.erase(std::ranges::max_element(connections_, {}, [&](const Connection& each) {
      return weight(each) == 0 ? 0 : taken[{each.socket.peer(), each.phase}];
    }));
  }
}

}  // namespace headrace::server
