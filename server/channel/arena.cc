#include "server/channel/arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/process.h"
#include "core/base/status.h"
#include "core/wire/batch_header.h"
#include "server/base/host.h"

namespace headrace::server {

absl::StatusOr<std::shared_ptr<Arena>> Arena::Create(uint32_t id, size_t size, Warmth warmth,
                                                     Headroom& headroom) {
  size = RoundUp(size, PageSize());
  HEADRACE_ASSIGN_OR_RETURN(Descriptor file, CreateSealedMemory("headrace-arena", size));
  // The kernel gives the lowest number. The last are left for logs, and for calls that free others.
  if (const uint64_t limit = DescriptorLimit();
      std::cmp_greater_equal(file.get(), limit - limit / 8)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the daemon is near its limit of ", limit,
                     " open files; delete channels, or raise its ulimit -n"));
  }
  HEADRACE_ASSIGN_OR_RETURN(auto mapping,
                            Mapping::Create(file.get(), size, Mapping::Mode::kShared));
  return std::shared_ptr<Arena>(
      new Arena(id, std::move(file), std::move(mapping), warmth, headroom));
}

Arena::Arena(uint32_t id, Descriptor file, std::unique_ptr<Mapping> mapping, Warmth warmth,
             Headroom& headroom)
    : id_(id),
      file_(std::move(file)),
      mapping_(std::move(mapping)),
      warmth_(warmth),
      warm_bytes_(warmth.reserved_bytes),
      draw_(headroom),
      free_{{0, size()}} {}

std::shared_ptr<Block> Arena::Allocate(size_t size) {
  const size_t alignment = size >= kMinSharedBatchBytes ? PageSize() : kTensorAlignment;
  size = RoundUp(std::max<size_t>(size, 1), alignment);
  MutexLock lock(mutex_);
  for (auto range = free_.begin(); range != free_.end(); ++range) {
    const auto [begin, end] = *range;
    const size_t offset = RoundUp(begin, alignment);
    if (offset + size > end) continue;
    free_.erase(range);
    if (begin < offset) free_.emplace(begin, offset);
    if (offset + size < end) free_.emplace(offset + size, end);
    return std::make_shared<Block>(shared_from_this(), offset, size);
  }
  return nullptr;
}

void Arena::KeepPages() {
  MutexLock lock(mutex_);
  pinned_ = true;
}

void Arena::Cool() {
  MutexLock lock(mutex_);
  if (pinned_) return;
  for (const auto& [begin, end] : free_) Discard(begin, end);
}

void Arena::Retire() {
  MutexLock lock(mutex_);
  if (std::exchange(warm_bytes_, 0) == 0) return;
  draw_.Set(0);
  for (const auto& [begin, end] : free_) Discard(begin, end);
}

bool Arena::retired() {
  MutexLock lock(mutex_);
  return warm_bytes_ == 0;
}

void Arena::Free(size_t offset, size_t size, bool discard) {
  MutexLock lock(mutex_);
  size_t end = offset + size;
  if (const auto after = free_.find(end); after != free_.end()) {
    end = after->second;
    free_.erase(after);
  }
  auto range = free_.lower_bound(offset);
  if (range != free_.begin() && std::prev(range)->second == offset) {
    (--range)->second = end;
  } else {
    range = free_.emplace_hint(range, offset, end);
  }
  const size_t top = RoundUp(offset + size, PageSize());
  size_t cold = offset / PageSize() * PageSize();
  if (warm_bytes_ > 0 && pinned_) return;
  if (warm_bytes_ > 0 && !discard) {
    if (top > warm_bytes_ && offset < warmth_.most_bytes &&
        draw_.TrySet(Headroom::Use::kComfort, top - warmth_.reserved_bytes))
      warm_bytes_ = top;
    cold = std::max(cold, warm_bytes_);
  }
  // The pages at its edges go too, once their other users have gone.
  Discard(std::max(range->first, cold), std::min(end, top));
}

void Arena::Discard(size_t begin, size_t end) const {
  begin = RoundUp(begin, PageSize());
  end = end / PageSize() * PageSize();
  if (begin >= end) return;
  // On failure the pages merely stay resident.
  fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(begin),
            static_cast<off_t>(end - begin));
}

Block::~Block() {
  if (!abandoned_) arena_->Free(offset_, size_, discard_);
}

Headroom::Share Block::TakeLoan(Headroom& headroom) {
  Headroom::Share loan = loan_.lock();
  if (!loan) loan_ = loan = headroom.TakeToLend(size_);
  return loan;
}

void Block::Abandon() {
  if (abandoned_.exchange(true)) return;
  arena_->abandoned_bytes_ += size_;
  MutexLock lock(arena_->mutex_);
  if (Headroom::Share loan = loan_.lock()) arena_->abandoned_loans_.push_back(std::move(loan));
}

void Block::Shrink(size_t size) {
  size = RoundUp(std::max<size_t>(size, 1), PageSize());
  if (size >= size_) return;
  arena_->Free(offset_ + size, size_ - size, /*discard=*/false);
  size_ = size;
}

}  // namespace headrace::server
