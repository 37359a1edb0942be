// NVIDIA GPUs, through the driver API in the primary context that frameworks use too.

#include <algorithm>
#include <bit>
#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "client/device/backends/cuda_driver.h"
#include "client/device/device_registry.h"
#include "core/base/mutex.h"
#include "core/base/units.h"

namespace headrace::cuda {
namespace {

// Past this many idle blocks, a new size frees the oldest. Freeing waits for the GPU.
constexpr size_t kMaxIdleBlocks = 16;

// Up to an eighth more, so that batches of changing shape can share blocks.
size_t BlockSizeFor(size_t size) {
  return RoundUp(size, std::max<size_t>(std::bit_floor(size) / 8, 512));
}

class CudaDevice final : public Device, public std::enable_shared_from_this<CudaDevice> {
 public:
  static absl::StatusOr<std::shared_ptr<Device>> Open(const DeviceSpec& spec) {
    HEADRACE_ASSIGN_OR_RETURN(const Driver driver, Driver::Load());
    int count = 0;
    HEADRACE_RETURN_IF_ERROR(driver.Check(driver.cuDeviceGetCount(&count), "count the GPUs"));
    if (spec.index >= count) return InvalidArgument("this process sees only ", count, " GPUs");
    int handle = 0;
    Context context = nullptr;
    HEADRACE_RETURN_IF_ERROR(driver.Check(driver.cuDeviceGet(&handle, spec.index), "find the GPU"));
    HEADRACE_RETURN_IF_ERROR(
        driver.Check(driver.cuDevicePrimaryCtxRetain(&context, handle), "open the GPU"));
    const auto device = std::make_shared<CudaDevice>(driver, spec.index, handle, context);
    const Current current(*device);
    // Non-blocking, or it would take turns with the trainer's default stream.
    HEADRACE_RETURN_IF_ERROR(driver.Check(
        driver.cuStreamCreate(&device->stream_, kStreamNonBlocking), "create a stream"));
    return device;
  }

  CudaDevice(const Driver& driver, int index, int handle, Context context)
      : driver_(driver), index_(index), handle_(handle), context_(context) {}

  ~CudaDevice() override {
    {
      const Current current(*this);
      MarkEnds();
      Trim(0);
      if (stream_ != nullptr) driver_.cuStreamDestroy_v2(stream_);
    }
    driver_.cuDevicePrimaryCtxRelease_v2(handle_);
  }

  DeviceLocation location() const override { return {DeviceLocation::kCuda, index_}; }

  absl::StatusOr<std::unique_ptr<DeviceMemory>> Allocate(size_t size) override {
    const Current current(*this);
    if (std::optional<Block> idle = TakeIdle(size)) {
      const absl::Status status = AwaitUsers(*idle, /*on_host=*/false);
      auto memory = std::make_unique<Memory>(shared_from_this(), *std::move(idle));
      HEADRACE_RETURN_IF_ERROR(status);
      return memory;
    }
    Trim(kMaxIdleBlocks);
    Block block = {.size = BlockSizeFor(size)};
    Result result = driver_.cuMemAlloc_v2(&block.address, block.size);
    if (result == kOutOfMemory) {
      Trim(0);
      result = driver_.cuMemAlloc_v2(&block.address, block.size = size);
    }
    HEADRACE_RETURN_IF_ERROR(driver_.Check(result, "allocate " + FormatBytes(size)));
    return std::make_unique<Memory>(shared_from_this(), std::move(block));
  }

  void ReleaseIdleMemory() override {
    const Current current(*this);
    MarkEnds();
    Trim(0);
  }

  absl::Status StartUpload(std::span<const std::byte> host, std::byte* target) override {
    const Current current(*this);
    return driver_.Check(driver_.cuMemcpyHtoDAsync_v2(reinterpret_cast<Pointer>(target),
                                                      host.data(), host.size(), stream_),
                         "start a copy");
  }

  absl::StatusOr<std::unique_ptr<DeviceEvent>> RecordEvent() override {
    const Current current(*this);
    HEADRACE_ASSIGN_OR_RETURN(const Event event, Record(stream_));
    return std::make_unique<CopyEvent>(shared_from_this(), event);
  }

  absl::Status Download(const std::byte* source, std::span<std::byte> host) override {
    if (host.empty()) return absl::OkStatus();
    const Current current(*this);
    if (IsInCapture(reinterpret_cast<Stream>(kLegacyStream))) {
      return FailedPrecondition(
          "a copy to the host would spoil the CUDA graph that is being captured");
    }
    return driver_.Check(
        driver_.cuMemcpyDtoH_v2(host.data(), reinterpret_cast<Pointer>(source), host.size()),
        "copy to the host");
  }

  absl::StatusOr<std::shared_ptr<void>> Pin(std::span<std::byte> host) override {
    const Current current(*this);
    HEADRACE_RETURN_IF_ERROR(
        driver_.Check(driver_.cuMemHostRegister_v2(host.data(), host.size(), 0),
                      "pin " + FormatBytes(host.size())));
    return std::shared_ptr<void>(host.data(), [device = shared_from_this()](void* address) {
      const Current inner(*device);
      device->driver_.cuMemHostUnregister(address);
    });
  }

 private:
  struct Block {
    Pointer address = 0;
    size_t size = 0;
    // The ends of the application's work on it.
    std::vector<Event> users;
    // Streams whose end cannot be marked while they are being captured: an event there would draw
    // our stream into the application's graph. Until then the block is neither reused nor freed.
    std::set<intptr_t> unmarked;
    bool has_unknown_user = false;
  };

  // Makes the context current for one scope; if that fails, so does the next call. In
  // the default capture mode, our calls would spoil a graph that the trainer is capturing.
  class Current {
   public:
    explicit Current(const CudaDevice& device)
        : driver_(device.driver_),
          pushed_(driver_.cuCtxPushCurrent_v2(device.context_) == kSuccess) {
      driver_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
    }
    ~Current() {
      driver_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
      if (Context popped = nullptr; pushed_) driver_.cuCtxPopCurrent_v2(&popped);
    }

   private:
    const Driver& driver_;
    const bool pushed_;
    int capture_mode_ = kCaptureModeRelaxed;
  };

  class Memory final : public DeviceMemory {
   public:
    Memory(std::shared_ptr<CudaDevice> device, Block block)
        : device_(std::move(device)), block_(std::move(block)) {}
    ~Memory() override {
      block_.unmarked = std::move(streams_);
      device_->Recycle(std::move(block_));
    }
    std::byte* data() const override { return reinterpret_cast<std::byte*>(block_.address); }
    Device& device() const override { return *device_; }
    void UseOn(intptr_t stream) override {
      MutexLock lock(mutex_);
      streams_.insert(stream);
    }

   private:
    const std::shared_ptr<CudaDevice> device_;
    Block block_;
    Mutex mutex_;
    std::set<intptr_t> streams_ ABSL_GUARDED_BY(mutex_);
  };

  class CopyEvent final : public DeviceEvent {
   public:
    CopyEvent(std::shared_ptr<CudaDevice> device, Event event)
        : device_(std::move(device)), event_(event) {}
    ~CopyEvent() override {
      const Current current(*device_);
      device_->driver_.cuEventDestroy_v2(event_);
    }
    absl::Status Wait() override {
      const Current current(*device_);
      return device_->driver_.Check(device_->driver_.cuEventSynchronize(event_), "finish a copy");
    }

   private:
    const std::shared_ptr<CudaDevice> device_;
    const Event event_;
  };

  absl::StatusOr<Event> Record(Stream stream) const {
    Event event = nullptr;
    HEADRACE_RETURN_IF_ERROR(
        driver_.Check(driver_.cuEventCreate(&event, kEventBlockingSync | kEventDisableTiming),
                      "create an event"));
    const absl::Status status =
        driver_.Check(driver_.cuEventRecord(event, stream), "record an event");
    if (status.ok()) return event;
    driver_.cuEventDestroy_v2(event);
    return status;
  }

  // The legacy stream is part of any capture in a stream that takes turns with it.
  bool IsInCapture(Stream stream) const {
    int capture = kNotCapturing;
    return driver_.cuStreamIsCapturing(stream, &capture) == kCaptureImplicit ||
           capture != kNotCapturing;
  }

  // Returns false if that has to wait.
  bool MarkEnd(Block& block, intptr_t number) const {
    // The legacy stream waits for every thread's default stream, which cannot be named from here.
    const auto stream =
        reinterpret_cast<Stream>(number == kPerThreadStream ? kLegacyStream : number);
    if (number > 0 && IsInCapture(stream)) return false;
    const auto event = number > 0 ? Record(stream) : absl::UnknownError("-1 names no stream");
    if (event.ok()) block.users.push_back(*event);
    block.has_unknown_user |= !event.ok();
    return true;
  }

  // Not at each allocation: on the trainer's own thread, which lets go of most batches, no capture
  // can begin between the look and the event.
  void MarkEnds() {
    MutexLock lock(mutex_);
    for (Block& block : idle_)
      std::erase_if(block.unmarked, [&](intptr_t stream) { return MarkEnd(block, stream); });
  }

  void Recycle(Block block) {
    const Current current(*this);
    {
      MutexLock lock(mutex_);
      idle_.push_back(std::move(block));
    }
    MarkEnds();
  }

  // Holds back the next copy, or the calling thread, until the block's users are done.
  absl::Status AwaitUsers(Block& block, bool on_host) const {
    Result result = kSuccess;
    for (const Event user : std::exchange(block.users, {})) {
      const Result waited =
          on_host ? driver_.cuEventSynchronize(user) : driver_.cuStreamWaitEvent(stream_, user, 0);
      block.has_unknown_user |= waited != kSuccess;
      driver_.cuEventDestroy_v2(user);
    }
    if (block.has_unknown_user) result = driver_.cuCtxSynchronize();
    block.has_unknown_user = result != kSuccess;
    return driver_.Check(result, "wait for the trainer's work");
  }

  // The oldest that fits, whose users are the likeliest to be done.
  std::optional<Block> TakeIdle(size_t size) {
    MutexLock lock(mutex_);
    const auto found = std::find_if(idle_.begin(), idle_.end(), [&](const Block& block) {
      return block.unmarked.empty() && block.size >= size && block.size <= 2 * BlockSizeFor(size);
    });
    if (found == idle_.end()) return std::nullopt;
    Block block = std::move(*found);
    idle_.erase(found);
    return block;
  }

  void Trim(size_t keep) {
    MutexLock lock(mutex_);
    while (idle_.size() > keep) {
      const auto oldest =
          std::ranges::find_if(idle_, [](const Block& each) { return each.unmarked.empty(); });
      if (oldest == idle_.end()) return;
      Block block = std::move(*oldest);
      idle_.erase(oldest);
      MutexUnlock unlock(mutex_);
      // A free is not sure to wait by itself.
      AwaitUsers(block, /*on_host=*/true).IgnoreError();
      driver_.cuMemFree_v2(block.address);
    }
  }

  const Driver driver_;
  const int index_;
  const int handle_;
  const Context context_;
  Stream stream_ = nullptr;
  Mutex mutex_;
  std::deque<Block> idle_ ABSL_GUARDED_BY(mutex_);
};

[[maybe_unused]] const bool registered = RegisterDeviceBackend(
    {.name = "cuda", .dlpack_type = DeviceLocation::kCuda, .open = CudaDevice::Open});

}  // namespace

}  // namespace headrace::cuda
