#include "tests/bench/workload.h"

#include <algorithm>
#include <iostream>
#include <random>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/time/clock.h"

ABSL_FLAG(std::string, role, "", "send or receive");
ABSL_FLAG(std::string, address, "", "HOST:PORT");
ABSL_FLAG(uint64_t, batch_bytes, 0, "The size of a batch");
ABSL_FLAG(uint64_t, pool_bytes, 0, "What the sender cycles through");
ABSL_FLAG(uint32_t, depth, 0, "The batches that the receiver has room for");
ABSL_FLAG(absl::Duration, warm_up, {}, "Before the timed part");
ABSL_FLAG(absl::Duration, timed, {}, "The timed part");
ABSL_FLAG(absl::Duration, sending, {}, "How long the sender goes on");

namespace headrace::bench {
Workload Workload::FromFlags(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  return {absl::GetFlag(FLAGS_role) == "send", absl::GetFlag(FLAGS_address),
          absl::GetFlag(FLAGS_batch_bytes), absl::GetFlag(FLAGS_depth)};
}

Source::Source()
    : pool_((absl::GetFlag(FLAGS_pool_bytes) + absl::GetFlag(FLAGS_batch_bytes)) /
            sizeof(uint64_t)) {
  std::generate(pool_.begin(), pool_.end(), std::mt19937_64());
  deadline_ = absl::Now() + absl::GetFlag(FLAGS_sending);
}

std::span<const std::byte> Source::Next() {
  if (absl::Now() > deadline_) return {};
  const auto bytes = std::as_bytes(std::span(pool_));
  const size_t size = absl::GetFlag(FLAGS_batch_bytes);
  return bytes.subspan(index_++ % (bytes.size() / size) * size, size);
}

void Sink::Read(std::span<const std::byte> batch) {
  constexpr size_t kPageBytes = 4096;
  for (size_t i = 0; i < batch.size(); i += kPageBytes) {
    [[maybe_unused]] const volatile std::byte byte = batch[i];
  }
  ++batches_;
  const absl::Time now = absl::Now();
  if (phase_ == Phase::kWaiting) {
    phase_ = Phase::kWarming;
    phase_start_ = now;
  } else if (phase_ == Phase::kWarming && now - phase_start_ >= absl::GetFlag(FLAGS_warm_up)) {
    std::cout << std::endl;
    phase_ = Phase::kTimed;
    phase_start_ = now;
    batches_ = 0;
  } else if (phase_ == Phase::kTimed && now - phase_start_ >= absl::GetFlag(FLAGS_timed)) {
    std::cout << batches_ << " " << absl::ToDoubleSeconds(now - phase_start_) << std::endl;
    phase_ = Phase::kOver;
  }
}

}  // namespace headrace::bench
