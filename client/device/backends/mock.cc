// An accelerator made of CPU memory. It is as unforgiving as a real one: a copy lands
// only when its time is up, and memory is poison until then and again once it is freed.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <map>
#include <optional>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "client/device/device_registry.h"
#include "core/base/mutex.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/base/units.h"
#include "core/tensor/tensor.h"

namespace headrace {
namespace {

// A NaN in every float type, and -1 in the signed integers.
constexpr int kPoison = 0xFF;

struct MockOptions {
  uint64_t memory_bytes = 4 * kGiB;
  uint64_t bytes_per_second = 0;  // 0 is as fast as the host copies.
  absl::Duration latency;
  uint64_t fail_alloc = 0;  // The allocation that fails, counting from 1.
  uint64_t fail_copy = 0;
};

absl::Status ParseOption(const std::string& key, const std::string& value, MockOptions& options) {
  if (key == "memory") {
    HEADRACE_ASSIGN_OR_RETURN(options.memory_bytes, ParseBytes(value));
  } else if (key == "bandwidth") {
    HEADRACE_ASSIGN_OR_RETURN(options.bytes_per_second, ParseBytes(absl::StripSuffix(value, "/s")));
    if (options.bytes_per_second < kKiB) return InvalidArgument("it must be at least 1 KiB/s");
  } else if (key == "latency") {
    if (!absl::ParseDuration(value, &options.latency) || options.latency < absl::ZeroDuration() ||
        options.latency > absl::Hours(1)) {
      return InvalidArgument(Quote(value), " is not a time from 0 to 1h; write it as 20us or 5ms");
    }
  } else if (!absl::SimpleAtoi(value,
                               key == "fail_alloc" ? &options.fail_alloc : &options.fail_copy)) {
    return InvalidArgument(Quote(value), " is not a count");
  }
  return absl::OkStatus();
}

class MockDevice final : public Device, public std::enable_shared_from_this<MockDevice> {
 public:
  MockDevice(const MockOptions& options, std::byte* memory)
      : options_(options), memory_(memory), thread_([this] { RunCopies(); }) {}

  ~MockDevice() override {
    {
      MutexLock lock(mutex_);
      stopping_ = true;
    }
    changed_.NotifyAll();
    thread_.join();
    munmap(memory_, options_.memory_bytes);
  }

  DeviceLocation location() const override { return {}; }

  absl::StatusOr<std::unique_ptr<DeviceMemory>> Allocate(size_t size) override {
    size = RoundUp(size, kTensorAlignment);
    MutexLock lock(mutex_);
    if (++allocations_ == options_.fail_alloc) {
      return absl::ResourceExhaustedError("the mock device is out of memory (injected)");
    }
    size_t offset = 0;
    for (const auto& [begin, end] : used_) {
      if (begin - offset >= size) break;
      offset = end;
    }
    if (size > options_.memory_bytes - offset) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the mock device is out of memory: ", FormatBytes(size),
                       " do not fit in what is free of its ", FormatBytes(options_.memory_bytes)));
    }
    used_[offset] = offset + size;
    if (offset + size > touched_) {
      std::memset(memory_ + touched_, kPoison, offset + size - touched_);
      touched_ = offset + size;
    }
    return std::make_unique<Memory>(shared_from_this(), offset, size);
  }

  absl::Status StartUpload(std::span<const std::byte> host, std::byte* target) override {
    MutexLock lock(mutex_);
    if (!Owns(target, host.size())) return InvalidArgument("a copy to unallocated device memory");
    // Latency overlaps with earlier copies, and the transfer does not.
    const Time start =
        std::max(busy_until_, Clock::now() + absl::ToChronoNanoseconds(options_.latency));
    busy_until_ = start + TransferTime(host.size());
    queue_.push_back({host, target, busy_until_, ++copies_ == options_.fail_copy});
    changed_.NotifyAll();
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<DeviceEvent>> RecordEvent() override {
    MutexLock lock(mutex_);
    Step& step = queue_.emplace_back();
    changed_.NotifyAll();
    return std::make_unique<Event>(step.event.emplace().get_future());
  }

  absl::Status Download(const std::byte* source, std::span<std::byte> host) override {
    std::copy_n(source, host.size(), host.data());
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<void>> Pin(std::span<std::byte>) override {
    return std::shared_ptr<void>(shared_from_this());
  }

 private:
  class Memory final : public DeviceMemory {
   public:
    Memory(std::shared_ptr<MockDevice> device, size_t offset, size_t size)
        : device_(std::move(device)), offset_(offset), size_(size) {}
    ~Memory() override {
      std::memset(device_->memory_ + offset_, kPoison, size_);
      MutexLock lock(device_->mutex_);
      device_->used_.erase(offset_);
    }
    std::byte* data() const override { return device_->memory_ + offset_; }
    Device& device() const override { return *device_; }
    void UseOn(intptr_t) override {}  // Its trainer is the host, which has no streams.

   private:
    const std::shared_ptr<MockDevice> device_;
    const size_t offset_;
    const size_t size_;
  };

  class Event final : public DeviceEvent {
   public:
    explicit Event(std::shared_future<absl::Status> result) : result_(std::move(result)) {}
    absl::Status Wait() override { return result_.get(); }

   private:
    const std::shared_future<absl::Status> result_;
  };

  // A copy, or an event.
  struct Step {
    std::span<const std::byte> source;
    std::byte* target = nullptr;
    Time end;
    bool fails = false;
    std::optional<std::promise<absl::Status>> event;
  };

  Duration TransferTime(size_t size) const {
    if (options_.bytes_per_second == 0) return {};
    return std::chrono::duration_cast<Duration>(
        std::chrono::duration<double>(static_cast<double>(size) / options_.bytes_per_second));
  }

  bool Owns(const std::byte* target, size_t size) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto offset = static_cast<size_t>(target - memory_);
    const auto after = used_.upper_bound(offset);
    return after != used_.begin() && offset + size <= std::prev(after)->second;
  }

  void RunCopies() {
    absl::Status since_last_event;
    MutexLock lock(mutex_);
    while (!stopping_) {
      if (const Time due = queue_.empty() ? kNever : queue_.front().end; Clock::now() < due) {
        changed_.WaitUntil(mutex_, due);
        continue;
      }
      Step step = std::move(queue_.front());
      queue_.pop_front();
      MutexUnlock unlock(mutex_);
      if (step.event) {
        step.event->set_value(std::exchange(since_last_event, absl::OkStatus()));
      } else if (step.fails) {
        since_last_event = absl::InternalError("a copy to the mock device failed (injected)");
      } else {
        std::copy(step.source.begin(), step.source.end(), step.target);
      }
    }
  }

  const MockOptions options_;
  std::byte* const memory_;
  Mutex mutex_;
  CondVar changed_;
  std::map<size_t, size_t> used_ ABSL_GUARDED_BY(mutex_);  // Begin to end.
  size_t touched_ ABSL_GUARDED_BY(mutex_) = 0;
  std::deque<Step> queue_ ABSL_GUARDED_BY(mutex_);
  Time busy_until_ ABSL_GUARDED_BY(mutex_);
  uint64_t allocations_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t copies_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

absl::StatusOr<std::shared_ptr<Device>> OpenMock(const DeviceSpec& spec) {
  MockOptions options;
  for (const auto& [key, value] : spec.options) {
    HEADRACE_RETURN_IF_ERROR(Annotate(ParseOption(key, value, options), key));
  }
  void* memory = mmap(nullptr, options.memory_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return SystemError("cannot map " + FormatBytes(options.memory_bytes));
  return std::make_shared<MockDevice>(options, static_cast<std::byte*>(memory));
}

[[maybe_unused]] const bool registered =
    RegisterDeviceBackend({.name = "mock",
                           .options = {"memory", "bandwidth", "latency", "fail_alloc", "fail_copy"},
                           .open = OpenMock});

}  // namespace

}  // namespace headrace
