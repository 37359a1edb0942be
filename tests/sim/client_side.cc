// Takes the place of client/stream/stream_driver.cc and shared_arena.cc. The linker then has no
// need of those, and complains of duplicates if they gain a function that this lacks.

#include <unistd.h>

#include "client/stream/shared_arena.h"
#include "client/stream/stream_driver.h"
#include "core/base/status.h"
#include "tests/sim/daemon.h"

namespace headrace {
namespace {

using sim::Daemon;
using sim::Scheduler;

constexpr Duration kIdleInterval = std::chrono::seconds(1);

// The registry of the daemon that answers after a round trip, if one does.
absl::StatusOr<std::shared_ptr<server::Registry>> Reach() {
  Scheduler& scheduler = Scheduler::Get();
  const Daemon& daemon = Daemon::Get();
  scheduler.Sleep(scheduler.UpTo(daemon.latency()));
  while (daemon.registry() && scheduler.now() < daemon.process()->stopped_until &&
         !scheduler.process()->dead)
    scheduler.Sleep(kPollInterval);
  if (!daemon.registry() || scheduler.process()->dead)
    return absl::UnavailableError("no daemon answers");
  return daemon.registry();
}

}  // namespace

class StreamDriver::Loop {
 public:
  Loop(std::string method, StreamProtocol& protocol)
      : method_(std::move(method)), protocol_(protocol) {}

  void Start() {
    running_ = true;
    scheduler_.Spawn(scheduler_.process(), [this] {
      while (const std::optional<Duration> pause = protocol_.Disconnected(RunCall())) {
        for (const Time until = Clock::now() + *pause; !stopping && Clock::now() < until;)
          Await(this, until);
      }
      running_ = false;
      scheduler_.Notify(&running_);
    });
  }

  void Wake() {
    woken_ = true;
    if (event_ != nullptr) scheduler_.Notify(event_);
  }

  void Stop() {
    stopping = true;
    Wake();
    while (running_) scheduler_.Wait(&running_);
  }

  bool stopping = false;

 private:
  absl::Status RunCall() {
    if (stopping) return absl::CancelledError();
    HEADRACE_ASSIGN_OR_RETURN(OutgoingMessage first, protocol_.Attach());
    if (scheduler_.OneIn(2))
      protocol_.UseLink(scheduler_.OneIn(2) ? Carriage::kSocket : Carriage::kBuffered);
    if (scheduler_.process()->dead) return absl::UnavailableError("it has been killed");
    HEADRACE_ASSIGN_OR_RETURN(const auto link, Daemon::Get().Dial(method_));
    const absl::Status status = Converse(*link, link->up.Send(std::move(first)));
    link->Cut({}, {});
    return status;
  }

  absl::Status Converse(sim::Link& link, Time writable) {
    while (!stopping) {
      Time ask_again = writable;
      if (Clock::now() >= writable) {
        ask_again = Clock::now() + kIdleInterval;
        if (std::optional<OutgoingMessage> message = protocol_.Compose(ask_again))
          ask_again = writable = link.up.Send(*std::move(message));
      }
      // Like the real one, it composes only after an event, so that a wake which is missed shows.
      while (!woken_ && Clock::now() < std::min(ask_again, link.down.NextNews(true)))
        Await(&link.down, std::min(ask_again, link.down.NextNews(true)));
      woken_ = false;
      if (std::optional<IncomingMessage> message = link.down.Receive()) {
        HEADRACE_RETURN_IF_ERROR(protocol_.Handle(*std::move(message)));
      } else if (link.down.ended()) {
        return link.down.status();
      }
    }
    return absl::CancelledError();
  }

  void Await(const void* event, Time deadline) {
    scheduler_.Wait(event_ = event, deadline);
    event_ = nullptr;
  }

  Scheduler& scheduler_ = Scheduler::Get();
  const std::string method_;
  StreamProtocol& protocol_;
  const void* event_ = nullptr;
  bool running_ = false;
  bool woken_ = false;
};

StreamDriver::StreamDriver(std::shared_ptr<Connection>, std::string method,
                           StreamProtocol& protocol)
    : loop_(std::make_unique<Loop>(std::move(method), protocol)) {}

StreamDriver::~StreamDriver() { Stop(); }

// So a leaving stream waits for as long as it can.
bool StreamDriver::DaemonIsSilent() { return false; }

void StreamDriver::Start() { loop_->Start(); }
void StreamDriver::Wake() { loop_->Wake(); }
void StreamDriver::SendSoonest() { loop_->Wake(); }
void StreamDriver::Stop() { loop_->Stop(); }
bool StreamDriver::stopping() const { return loop_->stopping; }

absl::StatusOr<v1::GetStatusResponse> StreamDriver::GetStatus() {
  HEADRACE_RETURN_IF_ERROR(Reach().status());
  return v1::GetStatusResponse();
}

absl::StatusOr<std::filesystem::path> FindSocketFolder(const v1::GetStatusResponse&) {
  if (!Reach().ok()) return FailedPrecondition("the daemon's Unix socket cannot be reached");
  return "sockets";
}

absl::StatusOr<Descriptor> FetchArena(const std::filesystem::path&, const v1::ArenaOffer& offer) {
  HEADRACE_ASSIGN_OR_RETURN(const auto registry, Reach());
  const auto arena = registry->tickets().Redeem(offer.ticket(), Clock::now());
  if (!arena) return absl::UnavailableError("the daemon did not hand over the channel's arena");
  return Descriptor(dup(arena->fd()));
}

}  // namespace headrace
