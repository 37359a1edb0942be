#include "server/base/headroom.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace headrace::server {

uint64_t Headroom::Draw::Most(Use use) const {
  const uint64_t bound = from_->BoundOf(use);
  return bound - std::min(bound, from_->used_ - bytes_);
}

bool Headroom::Draw::TrySet(Use use, uint64_t bytes) {
  uint64_t used = from_->used_;
  do {
    if (used - bytes_ + bytes > from_->BoundOf(use)) return false;
  } while (!from_->used_.compare_exchange_weak(used, used - bytes_ + bytes));
  bytes_ = bytes;
  return true;
}

void Headroom::Draw::Set(uint64_t bytes) {
  if (bytes != bytes_) from_->used_ += bytes - std::exchange(bytes_, bytes);
}

uint64_t Headroom::BoundOf(Use use) const {
  switch (use) {
    case Use::kComfort:
      return size_ / 4 + links_;
    case Use::kPromise:
      return size_ / 8 * 3 + links_;
    case Use::kLink:
      return size_ / 4 * 3;
    case Use::kNeed:
      break;
  }
  return size_;
}

Headroom::Share Headroom::TakeAsLink(uint64_t bytes, uint64_t most_of_links) {
  if (links_ + bytes > most_of_links) return nullptr;
  const auto draw = std::make_shared<Draw>(*this);
  if (!draw->TrySet(Use::kLink, bytes)) return nullptr;
  const bool fits = (links_ += bytes) <= most_of_links;
  Share share(this, [this, draw, bytes](void*) { links_ -= bytes; });
  return fits ? share : nullptr;
}

absl::StatusOr<Headroom::Share> Headroom::TakeToWait(uint64_t bytes) {
  if (auto draw = std::make_shared<Draw>(*this); draw->TrySet(Use::kNeed, bytes)) return draw;
  return absl::UnavailableError(absl::StrCat(
      "messages that wait, as do those without credit at a full channel, have used up the ",
      FormatBytes(size_),
      " that --memory_limit allows beside the channels. Ask for credit, or attach again later"));
}

}  // namespace headrace::server
