#include "client/stream/client_link.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "absl/time/time.h"
#include "core/base/status.h"

namespace headrace {
namespace {

// In a row, before it looks for answers.
constexpr int kMessagesPerTurn = 4;

}  // namespace

void ClientLink::Ring() {
  if (!rung_.exchange(true) && asleep_) eventfd_write(event_.get(), 1);
}

void ClientLink::SendOrRing(StreamProtocol& protocol) {
  MutexLock lock(mutex_);
  Time ask_again = wakes_at_;
  if (lent_ && link_->ready()) {
    // The stream's thread meets the same error.
    const absl::StatusOr<bool> more = Send(protocol, ask_again);
    if (more.ok() && !*more && link_->ready() && ask_again == wakes_at_) return;
  }
  Ring();
}

bool ClientLink::Prepare() {
  if (!event_.valid()) event_ = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return event_.valid();
}

void ClientLink::Use(std::unique_ptr<Link> link) {
  link_ = std::move(link);
  answered_ = false;
}

absl::Status ClientLink::Carry(StreamProtocol& protocol, Time deadline) {
  HEADRACE_ASSIGN_OR_RETURN(const bool received, Receive(protocol));
  HEADRACE_RETURN_IF_ERROR(link_->Flush());
  HEADRACE_ASSIGN_OR_RETURN(const bool more, Send(protocol, deadline));
  if (received || more) return absl::OkStatus();

  pollfd watched[] = {{link_->bell(), POLLIN}, {event_.get(), POLLIN}};
  if (link_->carriage() == Carriage::kSocket && !link_->ready()) watched[0].events |= POLLOUT;
  asleep_ = true;
  if (link_->MaySleep(/*reads=*/true) && !rung_) {
    const timespec left =
        absl::ToTimespec(absl::FromChrono(std::max(deadline - Clock::now(), Duration())));
    Lend(true, deadline);
    ppoll(watched, std::size(watched), &left, nullptr);
    Lend(false, deadline);
  }
  asleep_ = rung_ = false;
  if (eventfd_t count = 0; watched[1].revents != 0) eventfd_read(event_.get(), &count);
  if (link_->Awake(/*rung=*/watched[0].revents != 0)) return absl::OkStatus();
  const absl::Status drained = Drain(protocol);
  link_.reset();
  return drained;
}

absl::Status ClientLink::Drain(StreamProtocol& protocol) {
  absl::StatusOr<bool> received = open();
  while (received.ok() && *received) received = Receive(protocol);
  return received.status();
}

absl::StatusOr<bool> ClientLink::Receive(StreamProtocol& protocol) {
  HEADRACE_ASSIGN_OR_RETURN(std::optional<IncomingMessage> received,
                            link_->Next(std::bind_front(&StreamProtocol::Landing, &protocol)));
  if (!received) return false;
  answered_ = true;
  HEADRACE_RETURN_IF_ERROR(protocol.Handle(*std::move(received)));
  return true;
}

absl::StatusOr<bool> ClientLink::Send(StreamProtocol& protocol, Time& ask_again) {
  bool exhausted = false;
  for (int count = 0; count < kMessagesPerTurn && !exhausted && link_->ready(); ++count) {
    std::optional<OutgoingMessage> message = protocol.Compose(ask_again);
    exhausted = !message;
    if (message) HEADRACE_RETURN_IF_ERROR(link_->Send(*std::move(message)));
  }
  if (link_->ready()) HEADRACE_RETURN_IF_ERROR(link_->Flush());
  return !exhausted && link_->ready();
}

void ClientLink::Lend(bool lent, Time until) {
  MutexLock lock(mutex_);
  lent_ = lent;
  wakes_at_ = until;
}

}  // namespace headrace
