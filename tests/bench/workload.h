#ifndef HEADRACE_TESTS_BENCH_WORKLOAD_H_
#define HEADRACE_TESTS_BENCH_WORKLOAD_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"

// The C++ programs' side of workload.py, which sets their flags.

namespace headrace::bench {
struct Workload {
  static Workload FromFlags(int argc, char** argv);

  bool sends = false;
  std::string address;
  size_t batch_bytes = 0;
  uint32_t depth = 0;
};

// Random batches, round and round until the time is up.
class Source {
 public:
  Source();
  // Empty at the end. The bytes stay as they are for as long as the source lives.
  std::span<const std::byte> Next();

 private:
  std::vector<uint64_t> pool_;
  size_t index_ = 0;
  absl::Time deadline_;
};

// Reads a byte of each page of each batch, and prints the lines that channel.py expects.
class Sink {
 public:
  void Read(std::span<const std::byte> batch);

 private:
  enum class Phase { kWaiting, kWarming, kTimed, kOver };

  Phase phase_ = Phase::kWaiting;
  absl::Time phase_start_;
  uint64_t batches_ = 0;
};

}  // namespace headrace::bench

#endif  // HEADRACE_TESTS_BENCH_WORKLOAD_H_
