#include "core/link/bulk_link.h"

#include <algorithm>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "core/base/status.h"
#include "core/tensor/tensor.h"

namespace headrace {
namespace {

// Messages that are sent together share a system call up to this size.
constexpr size_t kGatherBytes = 64 * kKiB;
constexpr size_t kMaxParts = 256;

using Parts = absl::InlinedVector<iovec, 16>;

}  // namespace

absl::StatusOr<std::optional<IncomingMessage>> BulkLink::Next(Lander lander) {
  if (!incoming_) {
    TakeBuffer();
    while (unread_.size() < sizeof(MessageSizes)) {
      if (!Receive()) return std::nullopt;
    }
    HEADRACE_RETURN_IF_ERROR(Begin(lander));
  }
  while (!unfilled_.empty()) {
    std::span<std::byte>& target = unfilled_.front();
    const size_t count = std::min(target.size(), unread_.size());
    std::copy_n(unread_.data(), count, target.data());
    unread_ = unread_.subspan(count);
    target = target.subspan(count);
    if (target.empty()) {
      unfilled_.pop_front();
    } else if (!Receive()) {
      return std::nullopt;
    }
  }
  return std::exchange(incoming_, std::nullopt);
}

absl::Status BulkLink::Begin(Lander lander) {
  MessageSizes sizes;
  std::memcpy(&sizes, unread_.data(), sizeof(sizes));
  if (sizes.fields > kMaxFieldBytes || sizes.data > kPushMessageBytes)
    return InvalidArgument("a message on the bulk connection is too large");
  Targets targets = sizes.data > 0 ? lander(sizes.data) : Targets();
  if (targets.empty() && sizes.data > 0) {
    buffer_ = AllocateBytes(sizes.data);
    if (!buffer_) return absl::ResourceExhaustedError("out of memory for a message");
    targets.emplace_back(buffer_.get(), sizes.data);
  }
  unread_ = unread_.subspan(sizeof(sizes));
  held_bytes_ = sizes.fields + (buffer_ ? sizes.data : 0);
  IncomingMessage& message = incoming_.emplace();
  message.fields.resize(sizes.fields);
  unfilled_.push_back(std::as_writable_bytes(std::span(message.fields)));
  for (const std::span<std::byte> target : targets) {
    message.data.Append(target);
    unfilled_.push_back(target);
  }
  return absl::OkStatus();
}

bool BulkLink::Receive() {
  std::memmove(ahead_.data(), unread_.data(), unread_.size());
  Parts parts;
  for (size_t i = 0; i < std::min(unfilled_.size(), kMaxParts); ++i)
    parts.push_back({unfilled_[i].data(), unfilled_[i].size()});
  if (unfilled_.size() <= kMaxParts)
    parts.push_back({ahead_.data() + unread_.size(), ahead_.size() - unread_.size()});
  const size_t count = socket_.Read(parts);
  size_t left = count;
  while (left > 0 && !unfilled_.empty()) {
    std::span<std::byte>& target = unfilled_.front();
    const size_t filled = std::min(left, target.size());
    left -= filled;
    target = target.subspan(filled);
    if (target.empty()) unfilled_.pop_front();
  }
  unread_ = {ahead_.data(), unread_.size() + left};
  return count > 0;
}

bool BulkLink::ready() const { return !blocked_ && unsent_bytes_ < kGatherBytes; }

absl::Status BulkLink::Send(OutgoingMessage message) {
  std::string head = HeadOf(message);
  for (Piece& piece : JoinSmallPieces(std::move(head), std::move(message.data))) {
    unsent_bytes_ += piece.bytes.size();
    unsent_.push_back(std::move(piece));
  }
  return ready() ? absl::OkStatus() : Flush();
}

absl::Status BulkLink::Flush() {
  while (!unsent_.empty()) {
    Parts parts;
    for (size_t i = 0; i < std::min(unsent_.size(), kMaxParts); ++i)
      parts.push_back({const_cast<std::byte*>(unsent_[i].bytes.data()), unsent_[i].bytes.size()});
    size_t left = socket_.Write(parts);
    if (left == 0) break;
    unsent_bytes_ -= left;
    for (; left > 0 && left >= unsent_.front().bytes.size(); unsent_.pop_front())
      left -= unsent_.front().bytes.size();
    if (left > 0) unsent_.front().bytes = unsent_.front().bytes.subspan(left);
  }
  blocked_ = !socket_.Flush() || !unsent_.empty();
  return absl::OkStatus();
}

bool BulkLink::MaySleep(bool) {
  size_t missing = 0;
  for (const std::span<std::byte> target : unfilled_) missing += target.size();
  socket_.Expect(missing);
  return !socket_.ended();
}

bool BulkLink::Close() {
  socket_.EndWriting();
  return true;
}

}  // namespace headrace
