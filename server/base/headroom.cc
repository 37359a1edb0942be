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

Headroom::Share Headroom::Take(Use use, uint64_t bytes) {
  auto share = std::make_shared<Draw>(*this);
  return share->TrySet(use, bytes) ? share : nullptr;
}

absl::StatusOr<Headroom::Share> Headroom::TakeToWait(uint64_t bytes) {
  if (Share share = Take(Use::kNeed, bytes)) return share;
  return absl::UnavailableError(absl::StrCat(
      "messages that wait, as do those without credit at a full channel, have used up the ",
      FormatBytes(size_),
      " that --memory_limit allows beside the channels. Ask for credit, or attach again later"));
}

}  // namespace headrace::server
