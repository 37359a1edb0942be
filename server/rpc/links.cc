#include "server/rpc/links.h"

#include <poll.h>

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_split.h"
#include "core/base/names.h"
#include "core/base/process.h"
#include "core/base/status.h"
#include "core/link/striped_link.h"
#include "core/shm/handover.h"

namespace headrace::server {
namespace {

// Of each kind.
constexpr size_t kMaxOpenOffers = 1024;
constexpr Duration kOfferLifetime = std::chrono::minutes(1);

bool HasHungUp(int connection) {
  pollfd watched = {connection, POLLRDHUP};
  return poll(&watched, 1, /*timeout=*/0) > 0;
}

// The kernel gives the lowest number. Links are only faster, so they leave most to what is needed.
bool HasRoom(size_t open_offers, const Descriptor& connection) {
  return open_offers < kMaxOpenOffers && std::cmp_less(connection.get(), DescriptorLimit() / 4);
}

absl::Status UnknownTicket() {
  return absl::UnavailableError("the ticket is unknown or has expired");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Links>> Links::Start(int threads, Headroom& headroom) {
  std::unique_ptr<Links> links(new Links(headroom));
  for (int i = 0; i < threads; ++i) {
    HEADRACE_ASSIGN_OR_RETURN(links->loops_.emplace_back(), PollLoop::Start());
  }
  return links;
}

Links::~Links() {
  for (const auto& [ticket, open] : bulk_) open.offer->Take();
}

void Links::OfferRings(Descriptor connection) {
  MutexLock lock(mutex_);
  Headroom::Share share = headroom_.TakeForLink(RingPair::kMemoryBytes);
  const absl::StatusOr<Descriptor> file = share && HasRoom(rings_.size(), connection)
                                              ? RingPair::CreateMemory()
                                              : absl::ResourceExhaustedError("");
  auto memory = file.ok() ? RingPair::Map(*file) : file.status();
  const std::string ticket = RandomHex(16);
  if (SendPacket(connection.get(), ticket, memory.ok() ? file->get() : -1).ok() && memory.ok())
    rings_[ticket] = {Clock::now() + kOfferLifetime, *std::move(memory), std::move(connection),
                      std::move(share)};
}

void Links::OfferBulk(Descriptor connection, const std::string& peer,
                      const Certificates* certificates) {
  MutexLock lock(mutex_);
  const size_t own =
      std::ranges::count_if(bulk_, [&](const auto& entry) { return entry.second.peer == peer; });
  Headroom::Share share = headroom_.TakeForLink(
      sizeof(BulkLink) + (certificates != nullptr ? Socket::kTlsBufferBytes : 0));
  if (!share || !HasRoom(std::max(bulk_.size(), 2 * own), connection)) return;
  const int number = connection.get();
  const std::string ticket = RandomHex(16);
  PollLoop& loop = *loops_[number % loops_.size()];
  if (auto offer = BulkOffer::Start(std::move(connection), certificates, ticket, loop))
    bulk_[ticket] = {Clock::now() + kOfferLifetime, std::move(offer), number, peer,
                     std::move(share)};
}

void Links::Expire() {
  MutexLock lock(mutex_);
  const Time now = Clock::now();
  std::erase_if(rings_, [&](const auto& entry) {
    return now >= entry.second.expiry || HasHungUp(entry.second.bell.get());
  });
  std::erase_if(bulk_, [&](const auto& entry) {
    const auto& [expiry, offer, connection, peer, share] = entry.second;
    return (now >= expiry || HasHungUp(connection)) && offer->Take();
  });
}

absl::StatusOr<std::unique_ptr<StreamSession>> Links::Redeem(const Claim& claim,
                                                             const StartSession& start,
                                                             StreamSession::Wake wake) {
  const bool local = !claim.ring_ticket.empty();
  HEADRACE_ASSIGN_OR_RETURN(auto link, local ? TakeRings(claim) : TakeBulk(claim));
  // One thread serves all of a channel's rings, which spares a wake-up. Sockets are work to share.
  PollLoop& loop = local ? *loops_[absl::HashOf(claim.channel) % loops_.size()] : *NextLoop();
  return StartOnLink(std::move(link), loop, headroom_, start, std::move(wake));
}

absl::StatusOr<LinkWithShares> Links::TakeRings(const Claim& claim) {
  MutexLock lock(mutex_);
  auto open = rings_.extract(std::string(claim.ring_ticket));
  if (!open) return UnknownTicket();
  auto& [expiry, memory, bell, share] = open.mapped();
  return LinkWithShares{{std::move(share)},
                        std::make_unique<RingPair>(RingPair::End::kDaemon, claim.flow,
                                                   std::move(memory), std::move(bell))};
}

absl::StatusOr<LinkWithShares> Links::TakeBulk(const Claim& claim) {
  const std::vector<std::string> tickets = absl::StrSplit(claim.bulk_tickets, ',');
  if (tickets.size() > kMaxBulkConnections)
    return InvalidArgument("a stream may have ", kMaxBulkConnections, " bulk connections");
  std::vector<StripedLink::Part> parts;
  std::vector<Headroom::Share> shares;
  MutexLock lock(mutex_);
  for (const std::string& ticket : tickets) {
    const auto open = bulk_.extract(ticket);
    if (!open) return UnknownTicket();
    shares.push_back(open.mapped().share);
    if (tickets.size() == 1) return LinkWithShares{shares, open.mapped().offer->Take()};
    parts.push_back({open.mapped().offer->Take(), NextLoop()});
  }
  HEADRACE_ASSIGN_OR_RETURN(auto link, StripedLink::Join(std::move(parts), /*drains=*/false));
  return LinkWithShares{shares, std::move(link)};
}

}  // namespace headrace::server
