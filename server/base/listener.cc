#include "server/base/listener.h"

#include <glog/logging.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"

namespace headrace::server {
namespace {

constexpr auto kWarningInterval = std::chrono::seconds(10);
constexpr int kOutOfDescriptorsPauseMs = 50;

void SetOption(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof(value));
}

ino_t InodeOf(int descriptor) {
  struct stat facts{};
  return fstat(descriptor, &facts) == 0 ? facts.st_ino : 0;
}

// It lies at the same place in an IPv4 and an IPv6 address.
in_port_t& PortOf(sockaddr* address) { return reinterpret_cast<sockaddr_in*>(address)->sin_port; }

std::string HostOf(const sockaddr* address, socklen_t length) {
  char host[NI_MAXHOST] = {};
  getnameinfo(address, length, host, sizeof(host), nullptr, 0, NI_NUMERICHOST);
  return address->sa_family == AF_INET6 ? absl::StrCat("[", host, "]") : host;
}

// Invalid, with errno set, on failure.
Descriptor ListenAt(const addrinfo& place, int& port) {
  Descriptor bound(socket(place.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!bound.valid()) return {};
  SetOption(bound.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(bound.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  PortOf(place.ai_addr) = htons(port);
  socklen_t length = place.ai_addrlen;
  if (bind(bound.get(), place.ai_addr, length) != 0 || listen(bound.get(), SOMAXCONN) != 0 ||
      getsockname(bound.get(), place.ai_addr, &length) != 0) {
    return {};
  }
  port = ntohs(PortOf(place.ai_addr));
  return bound;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(Address address, size_t max_connections,
                                                         Duration peer_timeout) {
  std::unique_ptr<Listener> self(new Listener(max_connections, peer_timeout));
  if (!self->stop_.valid()) return SystemError("cannot create an eventfd");
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* places = nullptr;
  if (const int error = getaddrinfo(address.BareHost().c_str(), nullptr, &hints, &places);
      error != 0)
    return InvalidArgument("cannot listen on ", address.ToString(), ": ", gai_strerror(error));
  const absl::Cleanup free_places = [places] { freeaddrinfo(places); };
  const Address wanted = address;
  for (const addrinfo* place = places; place != nullptr; place = place->ai_next) {
    if (Descriptor bound = ListenAt(*place, address.port); bound.valid()) {
      self->sockets_.push_back(std::move(bound));
      self->places_.push_back({HostOf(place->ai_addr, place->ai_addrlen), address.port});
    } else if (errno == EADDRINUSE && self->sockets_.empty()) {
      break;
    }
  }
  if (self->sockets_.empty()) return wanted.InUse("--listen");
  self->address_ = std::move(address);
  return self;
}

Listener::Listener(size_t max_connections, Duration peer_timeout)
    : max_connections_(max_connections),
      peer_timeout_(peer_timeout),
      stop_(eventfd(0, EFD_CLOEXEC)) {}

Listener::~Listener() {
  eventfd_write(stop_.get(), 1);
  if (thread_.joinable()) thread_.join();
}

void Listener::AwaitFirstBytes() {
  for (const Descriptor& socket : sockets_)
    SetOption(socket.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, /*seconds*/ 1);
}

void Listener::Start(Accept accept) {
  thread_ = std::thread([this, accept = std::move(accept)] { Run(accept); });
}

void Listener::Run(const Accept& accept) {
  std::vector<pollfd> watched = {{stop_.get(), POLLIN}};
  for (const Descriptor& socket : sockets_) watched.push_back({socket.get(), POLLIN});
  while (poll(watched.data(), watched.size(), -1) < 0 || watched[0].revents == 0) {
    for (const pollfd& ready : watched) {
      if (ready.revents == 0) continue;
      sockaddr_storage storage{};
      auto* from = reinterpret_cast<sockaddr*>(&storage);
      socklen_t length = sizeof(storage);
      const int socket = accept4(ready.fd, from, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (socket < 0) {
        if (errno == EMFILE || errno == ENFILE) poll(watched.data(), 1, kOutOfDescriptorsPauseMs);
        continue;
      }
      const std::string peer = HostOf(from, length);
      if (!Admit(socket, peer)) {
        close(socket);
        continue;
      }
      SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
      SetOption(socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
                static_cast<int>(Seconds(peer_timeout_) * 1000));
      if (!accept(ready.fd, socket, peer)) connections_.erase(socket);
    }
  }
}

bool Listener::Admit(int socket, const std::string& peer) {
  connections_.erase(socket);
  if (!HasRoomFor(peer)) {
    std::erase_if(connections_,
                  [](const auto& entry) { return InodeOf(entry.first) != entry.second.inode; });
  }
  if (HasRoomFor(peer)) {
    connections_[socket] = {peer, InodeOf(socket)};
    return true;
  }
  if (const Time now = Clock::now(); now >= next_warning_) {
    next_warning_ = now + kWarningInterval;
    LOG(WARNING) << "Refusing connections from " << peer << ": " << connections_.size()
                 << " are open. --max_connections, --memory_limit and ulimit -n allow "
                 << max_connections_ << ", of which one address gets half";
  }
  return false;
}

bool Listener::HasRoomFor(const std::string& peer) const {
  const size_t own = std::ranges::count_if(
      connections_, [&](const auto& entry) { return entry.second.peer == peer; });
  return connections_.size() < max_connections_ && 2 * own < max_connections_;
}

}  // namespace headrace::server
