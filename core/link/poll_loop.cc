#include "core/link/poll_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <span>

#include "core/base/status.h"

namespace headrace {

absl::StatusOr<std::unique_ptr<PollLoop>> PollLoop::Start() {
  Descriptor poller(epoll_create1(EPOLL_CLOEXEC));
  Descriptor alarm(eventfd(0, EFD_CLOEXEC));
  // Each write is an edge, so it need never be read.
  epoll_event event = {EPOLLIN | EPOLLET, {nullptr}};
  if (!poller.valid() || !alarm.valid() ||
      epoll_ctl(poller.get(), EPOLL_CTL_ADD, alarm.get(), &event) != 0) {
    return SystemError("cannot wait for links");
  }
  return std::unique_ptr<PollLoop>(new PollLoop(std::move(poller), std::move(alarm)));
}

PollLoop::PollLoop(Descriptor poller, Descriptor alarm)
    : poller_(std::move(poller)), alarm_(std::move(alarm)), thread_([this] { Run(); }) {}

PollLoop::~PollLoop() {
  {
    MutexLock lock(mutex_);
    stopping_ = true;
  }
  eventfd_write(alarm_.get(), 1);
  thread_.join();
}

absl::Status PollLoop::Add(const std::shared_ptr<Stream>& stream, const Link& link) {
  MutexLock lock(mutex_);
  epoll_event event = {
      link.carriage() == Carriage::kSocket ? EPOLLIN | EPOLLOUT | EPOLLET : EPOLLIN,
      {stream.get()}};
  if (epoll_ctl(poller_.get(), EPOLL_CTL_ADD, link.bell(), &event) != 0)
    return SystemError("cannot wait for a link");
  streams_.emplace(stream.get(), stream);
  return absl::OkStatus();
}

void PollLoop::Remove(Stream& stream, const Link& link) {
  MutexLock lock(mutex_);
  if (streams_.erase(&stream) > 0) epoll_ctl(poller_.get(), EPOLL_CTL_DEL, link.bell(), nullptr);
}

void PollLoop::Wake(Stream& stream) {
  {
    MutexLock lock(mutex_);
    const auto found = streams_.find(&stream);
    if (found == streams_.end() || std::exchange(stream.queued_, true)) return;
    woken_.push_back(found->second);
    if (!std::exchange(asleep_, false)) return;
  }
  eventfd_write(alarm_.get(), 1);
}

void PollLoop::Run() {
  std::array<epoll_event, 64> events;
  std::vector<std::shared_ptr<Stream>> due;
  MutexLock lock(mutex_);
  const auto serve_due = [&](bool rung) {
    MutexUnlock unlock(mutex_);
    for (const std::shared_ptr<Stream>& stream : due) {
      if (stream->Serve(rung)) Wake(*stream);
    }
    due.clear();
  };
  while (!stopping_) {
    asleep_ = woken_.empty();
    int count = 0;
    {
      const int timeout = asleep_ ? -1 : 0;
      MutexUnlock unlock(mutex_);
      count = std::max(epoll_wait(poller_.get(), events.data(), events.size(), timeout), 0);
    }
    asleep_ = false;
    for (const epoll_event& event : std::span(events).first(count)) {
      const auto found = streams_.find(static_cast<Stream*>(event.data.ptr));
      if (found != streams_.end()) due.push_back(found->second);
    }
    serve_due(/*rung=*/true);
    due.swap(woken_);
    for (const std::shared_ptr<Stream>& stream : due) stream->queued_ = false;
    serve_due(/*rung=*/false);
  }
}

}  // namespace headrace
