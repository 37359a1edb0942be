#ifndef HEADRACE_CORE_LINK_BULK_LINK_H_
#define HEADRACE_CORE_LINK_BULK_LINK_H_

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "core/link/link.h"
#include "core/link/socket.h"

namespace headrace {

// What a bulk connection begins with, at the daemon's gRPC port. The daemon's first message has a
// ticket as its fields. docs/reference/protocol.md has the rest.
inline constexpr absl::string_view kBulkPreface = "headrace bulk 1\n";
// Of one stream.
inline constexpr int kMaxBulkConnections = 16;

// Messages over a connection of their own, which are sent from where they lie and read straight to
// where they belong.
class BulkLink final : public Link {
 public:
  // See Socket.
  BulkLink(Descriptor connection, std::shared_ptr<ssl_st> tls, std::string preface = "")
      : socket_(std::move(connection), std::move(tls), std::move(preface)) {}

  absl::StatusOr<std::optional<IncomingMessage>> Next(Lander lander) override;
  size_t held_bytes() const override { return held_bytes_; }
  bool ready() const override;
  absl::Status Send(OutgoingMessage message) override;
  absl::Status Flush() override;
  bool Close() override;
  int bell() const override { return socket_.fd(); }
  Carriage carriage() const override { return Carriage::kSocket; }
  bool MaySleep(bool reads) override;
  bool may_oversleep() const override { return socket_.expects_much(); }
  bool Awake(bool) override { return !socket_.ended(); }

  // The memory of the last message's data, unless that has landed.
  std::shared_ptr<std::byte> TakeBuffer() {
    held_bytes_ = 0;
    return std::move(buffer_);
  }
  const std::string& ending() const { return socket_.ending(); }

 private:
  absl::Status Begin(Lander lander);
  // Reads for the message in hand, and on into `ahead_`. False if nothing has come.
  bool Receive();

  Socket socket_;
  std::deque<Piece> unsent_;
  size_t unsent_bytes_ = 0;
  bool blocked_ = false;

  // One read brings several small messages, or the end of a large one and the start of the next.
  std::array<std::byte, 8 * kKiB> ahead_;
  std::span<std::byte> unread_{ahead_.data(), 0};
  std::optional<IncomingMessage> incoming_;
  std::deque<std::span<std::byte>> unfilled_;
  std::shared_ptr<std::byte> buffer_;
  size_t held_bytes_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_CORE_LINK_BULK_LINK_H_
