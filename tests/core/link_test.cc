// What every kind of link must do.

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <thread>

#include "core/link/striped_link.h"
#include "core/shm/ring_pair.h"
#include "tests/support/matchers.h"
#include "tests/support/random_messages.h"

namespace headrace {
namespace {

using Ends = std::array<std::unique_ptr<Link>, 2>;

// Over loopback.
std::array<Descriptor, 2> ConnectedSockets() {
  const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* address = reinterpret_cast<sockaddr*>(&place);
  socklen_t size = sizeof(place);
  EXPECT_EQ(bind(listener.get(), address, size), 0);
  listen(listener.get(), 1);
  getsockname(listener.get(), address, &size);
  Descriptor near(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  std::ignore = connect(near.get(), address, size);
  Descriptor far(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK));
  for (const int on = 1; const int end : {near.get(), far.get()})
    setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return {std::move(near), std::move(far)};
}

Ends RingEnds() {
  int bells[2] = {};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, bells), 0);
  const Descriptor memory = *RingPair::CreateMemory();
  Ends ends;
  for (const int end : {0, 1}) {
    ends[end] = std::make_unique<RingPair>(static_cast<RingPair::End>(end), RingPair::Flow::kPush,
                                           *RingPair::Map(memory), Descriptor(bells[end]));
  }
  return ends;
}

Ends BulkEnds() {
  auto [near, far] = ConnectedSockets();
  return {std::make_unique<BulkLink>(std::move(near), nullptr),
          std::make_unique<BulkLink>(std::move(far), nullptr)};
}

Ends StripedEnds() {
  std::array<std::vector<StripedLink::Part>, 2> parts;
  for (int i = 0; i < 3; ++i) {
    std::array sockets = ConnectedSockets();
    for (const int end : {0, 1})
      parts[end].push_back(
          {std::make_unique<BulkLink>(std::move(sockets[end]), nullptr), *PollLoop::Start()});
  }
  return {*StripedLink::Join(std::move(parts[0]), /*drains=*/false),
          *StripedLink::Join(std::move(parts[1]), /*drains=*/true)};
}

// Sleeps whenever it may, so a wake-up that is missed is a failure. False if the other end has
// gone.
bool Sleep(Link& link) {
  pollfd bell = {link.bell(), POLLIN};
  if (link.carriage() == Carriage::kSocket && !link.ready()) bell.events |= POLLOUT;
  if (link.MaySleep(/*reads=*/true) && poll(&bell, 1, /*timeout=*/30'000) != 1) {
    ADD_FAILURE() << "it was not woken";
    return false;
  }
  return link.Awake(/*rung=*/bell.revents != 0);
}

class LinkTest : public testing::TestWithParam<Ends (*)()> {};

TEST_P(LinkTest, CarriesMessagesBothWaysInOrder) {
  constexpr int kMessages = 1000;
  const Ends ends = GetParam()();
  const auto run = [&](int own) {
    Link& link = *ends[own];
    std::mt19937 mine(own);
    std::mt19937 theirs(1 - own);
    // Data of an even size lands in many parts.
    std::vector<std::byte> landing(kPushMessageBytes);
    const auto lander = [&](size_t bytes) {
      Targets targets;
      for (size_t done = 0; done < bytes && bytes % 2 == 0; done += 1000)
        targets.emplace_back(&landing[done], std::min<size_t>(1000, bytes - done));
      return targets;
    };
    for (int sent = 0, received = 0; sent < kMessages || received < kMessages || !link.ready();) {
      const auto message = link.Next(lander);
      ASSERT_OK(message);
      if (*message) {
        ASSERT_TRUE(TextsOf(**message) == RandomTexts(theirs, kMiB));
        ++received;
      }
      const bool sends = link.ready() && sent < std::min(kMessages, received + 50);
      if (sends) ASSERT_OK(link.Send(MessageOf(RandomTexts(mine, kMiB))));
      sent += sends;
      const bool was_ready = link.ready();
      ASSERT_OK(link.Flush());
      if (!*message && !sends && was_ready == link.ready()) ASSERT_TRUE(Sleep(link));
    }
  };
  const std::jthread other(run, 1);
  run(0);
}

TEST_P(LinkTest, WhatWasSentBeforeClosingArrivesAndThenTheEnd) {
  Ends ends = GetParam()();
  const Texts texts = {"fields", std::string(kLinkMessageBytes / 2, 'x')};
  for (int i = 0; i < 5; ++i) ASSERT_OK(ends[0]->Send(MessageOf(texts)));
  int received = 0;
  const std::jthread sender([&] {
    while (ends[0]->Flush().ok() && !ends[0]->ready()) std::this_thread::yield();
    if (!ends[0]->Close()) ends[0].reset();
  });
  for (bool open = true; open;) {
    open = Sleep(*ends[1]);
    while (const auto message = ends[1]->Next(LandNowhere).value())
      received += TextsOf(*message) == texts;
  }
  EXPECT_EQ(received, 5);
}

INSTANTIATE_TEST_SUITE_P(Rings, LinkTest, testing::Values(RingEnds));
INSTANTIATE_TEST_SUITE_P(Bulk, LinkTest, testing::Values(BulkEnds));
INSTANTIATE_TEST_SUITE_P(Striped, LinkTest, testing::Values(StripedEnds));

TEST(BulkLink, ReadsDataStraightToWhereItBelongs) {
  const Ends ends = BulkEnds();
  const std::string data(50'000, 'x');
  ASSERT_OK(ends[0]->Send(MessageOf({"", data})));
  ASSERT_OK(ends[0]->Flush());
  std::string place(data.size(), 0);
  const auto lander = [&](size_t) { return Targets{std::as_writable_bytes(std::span(place))}; };
  while (!ends[1]->Next(lander).value()) ASSERT_TRUE(Sleep(*ends[1]));
  EXPECT_EQ(place, data);
}

}  // namespace
}  // namespace headrace
