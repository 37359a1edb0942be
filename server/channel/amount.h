#ifndef HEADRACE_SERVER_CHANNEL_AMOUNT_H_
#define HEADRACE_SERVER_CHANNEL_AMOUNT_H_

#include <algorithm>
#include <cstdint>

namespace headrace::server {

// Room in a channel, in both of its measures.
struct Amount {
  uint64_t batches = 0;
  uint64_t bytes = 0;

  friend bool operator==(const Amount&, const Amount&) = default;
  friend Amount operator+(Amount a, Amount b) { return {a.batches + b.batches, a.bytes + b.bytes}; }
  friend Amount operator-(Amount a, Amount b) { return {a.batches - b.batches, a.bytes - b.bytes}; }
  Amount& operator+=(Amount other) { return *this = *this + other; }
  Amount& operator-=(Amount other) { return *this = *this - other; }

  bool Covers(Amount other) const { return batches >= other.batches && bytes >= other.bytes; }
};

// In each measure.
inline Amount Most(Amount a, Amount b) {
  return {std::max(a.batches, b.batches), std::max(a.bytes, b.bytes)};
}

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_AMOUNT_H_
