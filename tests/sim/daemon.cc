#include "tests/sim/daemon.h"

#include "absl/cleanup/cleanup.h"
#include "server/channel/pop_session.h"
#include "server/channel/push_session.h"

namespace headrace::sim {
namespace {

using std::chrono::milliseconds;

constexpr auto kTickInterval = milliseconds(250);
constexpr auto kDrainTimeout = std::chrono::seconds(5);

Daemon* only = nullptr;

}  // namespace

Daemon::Daemon(server::Registry::Options options, Duration latency)
    : options_(std::move(options)), latency_(latency) {
  only = this;
}

Daemon::~Daemon() { only = nullptr; }

Daemon& Daemon::Get() { return *only; }

void Daemon::Start() {
  process_ = std::make_shared<Process>("the daemon");
  server::Registry::Options options = options_;
  options.spawn = [process = process_](std::function<void()> body) {
    Scheduler::Get().Spawn(process, std::move(body));
    return true;
  };
  registry_ = server::Registry::Open(std::move(options)).value();
}

void Daemon::Kill() {
  Scheduler& scheduler = Scheduler::Get();
  // What a log's writer has not taken yet is lost.
  while (busy_threads_ > 0) scheduler.Sleep(std::chrono::microseconds(5));
  {
    const Scheduler::AtOnce at_once;
    for (const v1::ListChannelsResponse list = registry_->List({});
         const auto& each : list.channels()) {
      server::Channel& channel = *registry_->Find(each.name()).value();
      MutexLock lock(channel.mutex);
      channel.Disown();
    }
    for (const auto& link : links_) link->Cut(scheduler.UpTo(milliseconds(50)), {});
    process_->dead = true;
    registry_ = nullptr;
  }
  process_->stopped_until = {};
  while (!links_.empty()) scheduler.Sleep(milliseconds(1));
}

void Daemon::Terminate() {
  Scheduler& scheduler = Scheduler::Get();
  registry_->BeginDrain();
  for (const Time end = scheduler.now() + kDrainTimeout;
       !registry_->Drained() && scheduler.now() < end;)
    scheduler.Sleep(milliseconds(20));
  registry_->Close();
  scheduler.Sleep(scheduler.UpTo(milliseconds(100)));
  Kill();
}

absl::Status Daemon::CreateChannel(const v1::CreateChannelRequest& request) {
  for (;; Scheduler::Get().Sleep(std::chrono::microseconds(50))) {
    const Scheduler::AtOnce at_once;
    if (!registry_) return absl::UnavailableError("no daemon answers");
    if (const auto old = registry_->Find(request.name()); old.ok()) {
      server::Channel& channel = **old;
      MutexLock lock(channel.mutex);
      if (!channel.AwaitWriter(Time())) continue;
    }
    return registry_->Create(request).status();
  }
}

absl::StatusOr<std::shared_ptr<Link>> Daemon::Dial(const std::string& method) {
  if (!registry_) return absl::UnavailableError("no daemon answers");
  Scheduler& scheduler = Scheduler::Get();
  const auto link = std::make_shared<Link>(scheduler.process(), latency_);
  links_.push_back(link);
  scheduler.Spawn(process_, [this, link, pushes = method.ends_with("/Push"), registry = registry_] {
    Serve(*link, pushes, *registry);
    links_.remove(link);
  });
  return link;
}

void Daemon::Serve(Link& link, bool pushes, server::Registry& registry) {
  Scheduler& scheduler = Scheduler::Get();
  const auto start = pushes ? server::PushSession::Start : server::PopSession::Start;
  ++busy_threads_;
  const absl::Cleanup done = [this] { --busy_threads_; };
  bool woken = false;
  const auto wake = [&] {
    woken = true;
    scheduler.Notify(&link.up);
  };
  std::unique_ptr<server::StreamSession> session;
  bool digesting = false;
  Time writable;
  for (Time tick = scheduler.now() + kTickInterval; !scheduler.process()->dead;) {
    woken = false;
    if (std::optional<IncomingMessage> message = digesting ? std::nullopt : link.up.Receive()) {
      ++messages_;
      scheduler.Notify(this);
      digesting = true;
      if (session) {
        session->Receive(*std::move(message));
      } else if (auto started = start(registry, *std::move(message), wake); started.ok()) {
        session = *std::move(started);
        if (scheduler.OneIn(2))
          session->UseLink(scheduler.OneIn(2) ? Carriage::kSocket : Carriage::kBuffered);
      } else {
        return link.down.End(started.status());
      }
    } else if (link.up.ended()) {
      if (session && !digesting) session->EndOfInput();
      return;
    }
    if (digesting) digesting = !session->Digest();
    if (session && scheduler.now() >= writable) {
      const std::optional<absl::Status> outcome = session->Outcome();
      if (std::optional<OutgoingMessage> message = session->Collect()) {
        writable = link.down.Send(*std::move(message));
      } else if (outcome) {
        return link.down.End(*outcome);
      } else {
        writable = {};
      }
    }
    // As in the real loop, a tick alone collects nothing, so that a wake which is missed shows.
    const auto news = [&] {
      return std::min(link.up.NextNews(!digesting), writable == Time() ? kNever : writable);
    };
    do {
      if (scheduler.now() >= tick) {
        tick = scheduler.now() + kTickInterval;
        if (session) session->Tick(scheduler.now());
      }
      --busy_threads_;
      scheduler.Wait(&link.up, woken ? Time() : std::min(news(), tick));
      ++busy_threads_;
    } while (!woken && scheduler.now() < news() && !scheduler.process()->dead);
  }
}

}  // namespace headrace::sim
