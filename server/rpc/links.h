#ifndef HEADRACE_SERVER_RPC_LINKS_H_
#define HEADRACE_SERVER_RPC_LINKS_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/clock.h"
#include "core/shm/ring_pair.h"
#include "server/rpc/bulk_offer.h"
#include "server/rpc/link_session.h"

namespace headrace::server {

// Gives tickets to rings and to bulk connections, and joins them to the gRPC stream that comes with
// those. A client that gets no ticket, as when descriptors or memory are short, uses gRPC alone. It
// must outlive the streams. Thread-safe.
class Links {
 public:
  // What a stream has come with.
  struct Claim {
    absl::string_view ring_ticket;
    absl::string_view bulk_tickets;
    RingPair::Flow flow;
    absl::string_view channel;
  };

  static absl::StatusOr<std::unique_ptr<Links>> Start(int threads, Headroom& headroom);
  ~Links();

  // Answers kRingRequest, and keeps the connection.
  void OfferRings(Descriptor connection);
  // Follows TakeBulkPreface(). `certificates` is null for no TLS.
  void OfferBulk(Descriptor connection, const std::string& peer, const Certificates* certificates);
  // Drops the offers that no stream has come for.
  void Expire();

  // See StartOnLink(). UNAVAILABLE for an unknown ticket.
  absl::StatusOr<std::unique_ptr<StreamSession>> Redeem(const Claim& claim,
                                                        const StartSession& start,
                                                        StreamSession::Wake wake);

 private:
  struct OpenRings {
    Time expiry;
    std::unique_ptr<Mapping> memory;
    Descriptor bell;
    Headroom::Share share;
  };
  struct OpenBulk {
    Time expiry;
    std::shared_ptr<BulkOffer> offer;
    int connection;
    std::string peer;
    Headroom::Share share;
  };

  explicit Links(Headroom& headroom) : headroom_(headroom) {}
  absl::StatusOr<LinkWithShares> TakeRings(const Claim& claim);
  absl::StatusOr<LinkWithShares> TakeBulk(const Claim& claim);
  const std::shared_ptr<PollLoop>& NextLoop() { return loops_[turn_++ % loops_.size()]; }

  Headroom& headroom_;
  std::vector<std::shared_ptr<PollLoop>> loops_;
  std::atomic<size_t> turn_ = 0;
  Mutex mutex_;
  // By ticket.
  std::map<std::string, OpenRings> rings_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, OpenBulk> bulk_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_RPC_LINKS_H_
