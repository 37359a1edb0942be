#include "server/channel/tickets.h"

#include "core/base/names.h"

namespace headrace::server {
namespace {

constexpr size_t kMaxTickets = 65536;

}  // namespace

std::string Tickets::Issue(const std::shared_ptr<Arena>& arena, Time now) {
  std::string ticket = RandomHex(16);
  MutexLock lock(mutex_);
  Expire(now);
  open_.emplace(ticket, arena);
  issued_.emplace_back(now, ticket);
  return ticket;
}

std::shared_ptr<Arena> Tickets::Redeem(const std::string& ticket, Time now) {
  MutexLock lock(mutex_);
  Expire(now);
  const auto entry = open_.extract(ticket);
  return entry ? entry.mapped().lock() : nullptr;
}

void Tickets::Expire(Time now) {
  while (!issued_.empty() &&
         (issued_.front().first + kLifetime <= now || issued_.size() > kMaxTickets)) {
    open_.erase(issued_.front().second);
    issued_.pop_front();
  }
}

}  // namespace headrace::server
