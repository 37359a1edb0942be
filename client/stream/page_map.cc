#include "client/stream/page_map.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace headrace {
namespace {

// Bits of an entry, from proc_pid_pagemap(5).
constexpr uint64_t kPresent = uint64_t{1} << 63;
constexpr uint64_t kFilePage = uint64_t{1} << 61;

bool IsShared(uint64_t entry) { return (entry & kPresent) != 0 && (entry & kFilePage) != 0; }

}  // namespace

PageMap::PageMap() : file_(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)) {}

bool PageMap::AllShared(std::span<const std::byte> pages) const {
  std::array<uint64_t, 512> entries;
  size_t page = reinterpret_cast<uintptr_t>(pages.data()) / PageSize();
  for (const size_t end = page + pages.size() / PageSize(); page < end; page += entries.size()) {
    const std::span part = std::span(entries).first(std::min(entries.size(), end - page));
    const auto offset = static_cast<off_t>(page * sizeof(uint64_t));
    if (pread(file_.get(), part.data(), part.size_bytes(), offset) !=
            static_cast<ssize_t>(part.size_bytes()) ||
        !std::all_of(part.begin(), part.end(), IsShared)) {
      return false;
    }
  }
  return true;
}

}  // namespace headrace
