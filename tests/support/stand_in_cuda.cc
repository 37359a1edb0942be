// A libcuda.so.1 with one GPU made of host memory, which reports calls that the real
// driver would punish. Streams run as late as CUDA allows: only when waited for.
// $STAND_IN_FAULT makes it a broken one: "no_gpu", "start", "hang", "pin" or "corrupt".

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "client/device/backends/cuda_driver.h"

namespace {

using headrace::cuda::Context;
using headrace::cuda::Event;
using headrace::cuda::kLegacyStream;
using headrace::cuda::kOutOfMemory;
using headrace::cuda::kStreamNonBlocking;
using headrace::cuda::kSuccess;
using headrace::cuda::Pointer;
using headrace::cuda::Result;
using headrace::cuda::Stream;

constexpr Result kInvalidValue = 1;
constexpr size_t kMemoryBytes = size_t{256} << 20;
// Device pointers fault if the host follows them.
constexpr Pointer kDeviceBit = Pointer{1} << 62;

struct Work {
  std::function<void()> run;
  Pointer device = 0;
  const char* host = nullptr;
};

struct Queue {
  std::deque<Work> pending;
  uint64_t finished = 0;
};

// A point in a stream.
using Mark = std::pair<Stream, uint64_t>;

struct Gpu {
  std::mutex mutex;
  bool initialised = false;
  int references = 0;
  uintptr_t next_handle = 100;
  std::map<Pointer, size_t> allocations;
  std::map<const char*, size_t> pins;
  std::map<Stream, Queue> streams = {{reinterpret_cast<Stream>(kLegacyStream), {}}};
  std::map<Event, Mark> events;
  std::set<Stream> capturing;
  // Those of them that take turns with the legacy stream, which must then be left alone.
  std::set<Stream> blocking;
  std::map<std::string, long> counts;
  std::string violations;
};

Gpu& gpu = *new Gpu;
thread_local int contexts_pushed = 0;
thread_local int capture_mode = 0;

Context Primary() { return reinterpret_cast<Context>(&gpu); }
char* OnHost(Pointer pointer) { return reinterpret_cast<char*>(pointer & ~kDeviceBit); }

bool HasFault(const std::string& name) {
  const char* fault = std::getenv("STAND_IN_FAULT");
  return fault != nullptr && fault == name;
}

Result Violate(const std::string& rule) {
  gpu.violations += rule + "\n";
  return kInvalidValue;
}

template <typename Address>
bool Within(const std::map<Address, size_t>& ranges, Address start, size_t size) {
  const auto after = ranges.upper_bound(start);
  return after != ranges.begin() &&
         start + size <= std::prev(after)->first + std::prev(after)->second;
}

void RunUntil(Mark mark) {
  const auto found = gpu.streams.find(mark.first);
  while (found != gpu.streams.end() && found->second.finished < mark.second) {
    const Work work = std::move(found->second.pending.front());
    found->second.pending.pop_front();
    ++found->second.finished;
    work.run();
  }
}

Mark EndOf(Stream stream) {
  const Queue& queue = gpu.streams.at(stream);
  return {stream, queue.finished + queue.pending.size()};
}

void RunAll() {
  for (const auto& stream : gpu.streams) RunUntil(EndOf(stream.first));
}

// A thread's default stream takes turns with the legacy one, so here they are one.
Stream Named(intptr_t number) {
  return reinterpret_cast<Stream>(number == headrace::cuda::kPerThreadStream ? kLegacyStream
                                                                             : number);
}

bool JoinsACapture(Stream stream) {
  return stream == Named(kLegacyStream) && !gpu.blocking.empty();
}

bool AnyPending(const std::function<bool(const Work&)>& matches) {
  return std::any_of(gpu.streams.begin(), gpu.streams.end(), [&](const auto& stream) {
    return std::any_of(stream.second.pending.begin(), stream.second.pending.end(), matches);
  });
}

bool IsSharedMapping(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* begin = nullptr;
    void* end = nullptr;
    char mode[5] = {};
    std::sscanf(line.c_str(), "%p-%p %4s", &begin, &end, mode);
    if (begin <= address && address < end) return mode[3] == 's' || line.find('/') == line.npos;
  }
  return false;
}

template <typename Body>
Result InContext(const char* name, Body body) {
  const std::lock_guard lock(gpu.mutex);
  ++gpu.counts[name];
  if (contexts_pushed == 0 || gpu.references == 0)
    return Violate(name + std::string(" with no context"));
  return body();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

#define HEADRACE_DECLARE(name, ...) Result name(__VA_ARGS__);
HEADRACE_CUDA_FUNCTIONS(HEADRACE_DECLARE)
#undef HEADRACE_DECLARE

Result cuInit(unsigned) {
  if (HasFault("no_gpu")) return headrace::cuda::kNoDevice;
  if (HasFault("start")) return kInvalidValue;
  if (HasFault("hang")) std::this_thread::sleep_for(std::chrono::minutes(10));
  const std::lock_guard lock(gpu.mutex);
  gpu.initialised = true;
  return kSuccess;
}

Result cuGetErrorString(Result result, const char** text) {
  *text = result == kOutOfMemory ? "out of memory" : "invalid argument";
  return kSuccess;
}

Result cuDeviceGetCount(int* count) {
  const std::lock_guard lock(gpu.mutex);
  *count = 1;
  return gpu.initialised ? kSuccess : Violate("a call before cuInit");
}

Result cuDeviceGet(int* device, int index) {
  return (*device = index) == 0 ? kSuccess : kInvalidValue;
}

Result cuDevicePrimaryCtxRetain(Context* context, int) {
  const std::lock_guard lock(gpu.mutex);
  ++gpu.references;
  *context = Primary();
  return kSuccess;
}

Result cuDevicePrimaryCtxRelease_v2(int) {
  const std::lock_guard lock(gpu.mutex);
  return --gpu.references >= 0 ? kSuccess : Violate("the context was released too often");
}

Result cuCtxPushCurrent_v2(Context context) {
  const std::lock_guard lock(gpu.mutex);
  ++contexts_pushed;
  return context == Primary() ? kSuccess : Violate("a context other than the primary one");
}

Result cuCtxPopCurrent_v2(Context*) {
  return InContext(__func__, [] { return --contexts_pushed, kSuccess; });
}

Result cuThreadExchangeStreamCaptureMode(int* mode) {
  return std::swap(*mode, capture_mode), kSuccess;
}

Result cuCtxSynchronize() {
  return InContext(__func__, [] {
    RunAll();
    return gpu.capturing.empty() ? kSuccess : Violate("a wait for the context spoiled a capture");
  });
}

Result cuStreamIsCapturing(Stream stream, int* status) {
  return InContext(__func__, [&] {
    if (JoinsACapture(stream)) return headrace::cuda::kCaptureImplicit;
    return *status = gpu.capturing.contains(stream), kSuccess;
  });
}

Result cuStreamCreate(Stream* stream, unsigned flags) {
  return InContext(__func__, [&] {
    gpu.streams[*stream = reinterpret_cast<Stream>(++gpu.next_handle)];
    return flags == kStreamNonBlocking ? kSuccess
                                       : Violate("a stream that waits for the default one");
  });
}

Result cuStreamDestroy_v2(Stream stream) {
  return InContext(__func__, [&] {
    RunUntil(EndOf(stream));
    gpu.streams.erase(stream);
    return kSuccess;
  });
}

Result cuStreamWaitEvent(Stream stream, Event event, unsigned) {
  return InContext(__func__, [&] {
    gpu.streams.at(stream).pending.push_back({[mark = gpu.events.at(event)] { RunUntil(mark); }});
    return kSuccess;
  });
}

Result cuEventCreate(Event* event, unsigned) {
  return InContext(__func__, [&] {
    gpu.events[*event = reinterpret_cast<Event>(++gpu.next_handle)];
    return kSuccess;
  });
}

Result cuEventRecord(Event event, Stream stream) {
  return InContext(__func__, [&] {
    if (!gpu.streams.contains(stream)) return Violate("an event in an unknown stream");
    if (gpu.capturing.contains(stream)) return Violate("an event was recorded into a capture");
    if (JoinsACapture(stream)) return Violate("an event in the legacy stream spoiled a capture");
    gpu.events.at(event) = EndOf(stream);
    return kSuccess;
  });
}

Result cuEventSynchronize(Event event) {
  return InContext(__func__, [&] { return RunUntil(gpu.events.at(event)), kSuccess; });
}

Result cuEventDestroy_v2(Event event) {
  return InContext(__func__,
                   [&] { return gpu.events.erase(event) ? kSuccess : Violate("a stale event"); });
}

Result cuMemAlloc_v2(Pointer* pointer, size_t size) {
  return InContext(__func__, [&] {
    size_t used = 0;
    for (const auto& allocation : gpu.allocations) used += allocation.second;
    if (capture_mode != headrace::cuda::kCaptureModeRelaxed)
      return Violate("an allocation that could spoil a graph capture");
    if (size == 0) return Violate("an allocation of nothing");
    if (size > kMemoryBytes - used) return kOutOfMemory;
    *pointer =
        reinterpret_cast<Pointer>(std::aligned_alloc(256, (size + 255) / 256 * 256)) | kDeviceBit;
    gpu.allocations[*pointer] = size;
    return kSuccess;
  });
}

Result cuMemFree_v2(Pointer pointer) {
  return InContext(__func__, [&] {
    if (!gpu.allocations.contains(pointer)) return Violate("a free of unallocated memory");
    if (capture_mode != headrace::cuda::kCaptureModeRelaxed)
      return Violate("a free that could spoil a graph capture");
    const Pointer end = pointer + gpu.allocations[pointer];
    if (AnyPending([&](const Work& work) { return pointer <= work.device && work.device < end; })) {
      return Violate("device memory was freed while in use");
    }
    gpu.allocations.erase(pointer);
    std::free(OnHost(pointer));
    return kSuccess;
  });
}

Result cuMemHostRegister_v2(void* host, size_t size, unsigned) {
  return InContext(__func__, [&] {
    if (HasFault("pin")) return kOutOfMemory;
    if (!IsSharedMapping(host)) return Violate("a copy-on-write mapping was pinned");
    return gpu.pins.emplace(static_cast<char*>(host), size).second ? kSuccess
                                                                   : Violate("pinned twice");
  });
}

Result cuMemHostUnregister(void* host) {
  return InContext(__func__, [&] {
    const auto pin = gpu.pins.extract(static_cast<char*>(host));
    if (!pin) return Violate("unpinned what was not pinned");
    const bool busy = AnyPending([&](const Work& work) {
      return pin.key() <= work.host && work.host < pin.key() + pin.mapped();
    });
    return busy ? Violate("host memory was unpinned during a copy") : kSuccess;
  });
}

Result cuMemcpyHtoDAsync_v2(Pointer target, const void* source, size_t size, Stream stream) {
  return InContext(__func__, [&] {
    const char* host = static_cast<const char*>(source);
    if (reinterpret_cast<intptr_t>(stream) <= kLegacyStream)
      return Violate("a copy in the default stream");
    if (!Within(gpu.allocations, target, size)) return Violate("a copy outside any allocation");
    // Pageable memory is staged at once, and pinned memory is read when the copy runs.
    const bool pinned = Within(gpu.pins, host, size);
    gpu.counts["pinned copies"] += pinned;
    const auto copy = [=, staged = std::string(pinned ? "" : host, pinned ? 0 : size)] {
      std::memcpy(OnHost(target), pinned ? host : staged.data(), size);
      if (HasFault("corrupt")) OnHost(target)[size - 1] ^= 1;
    };
    gpu.streams.at(stream).pending.push_back({copy, target, pinned ? host : nullptr});
    return kSuccess;
  });
}

Result cuMemcpyDtoH_v2(void* target, Pointer source, size_t size) {
  return InContext(__func__, [&] {
    if (!Within(gpu.allocations, source, size)) return Violate("a copy outside any allocation");
    if (JoinsACapture(Named(kLegacyStream))) return Violate("a copy to the host spoiled a capture");
    RunUntil(EndOf(Named(kLegacyStream)));
    std::memcpy(target, OnHost(source), size);
    return kSuccess;
  });
}

// Queues a trainer's kernel, which expects the memory to be as it is now.
void StandInLaunchReader(intptr_t stream, Pointer memory, size_t size) {
  const std::lock_guard lock(gpu.mutex);
  const auto check = [=, expected = std::string(OnHost(memory), size)] {
    ++gpu.counts["kernels"];
    if (std::memcmp(OnHost(memory), expected.data(), size) != 0) {
      Violate("device memory was reused under a kernel");
    }
  };
  gpu.streams[Named(stream)].pending.push_back({check, memory});
}

// The trainer begins or ends capturing a graph.
void StandInCapture(intptr_t stream, bool begin, bool blocking) {
  const std::lock_guard lock(gpu.mutex);
  gpu.streams[Named(stream)];
  gpu.capturing.erase(Named(stream));
  gpu.blocking.erase(Named(stream));
  if (begin) gpu.capturing.insert(Named(stream));
  if (begin && blocking) gpu.blocking.insert(Named(stream));
}

// How often a function was called, or one of "pinned copies", "kernels" and "resources".
long StandInCount(const char* name) {
  const std::lock_guard lock(gpu.mutex);
  gpu.counts["resources"] = gpu.references + static_cast<long>(gpu.allocations.size() +
                                                               gpu.pins.size() + gpu.events.size());
  return gpu.counts[name];
}

// Runs all that is queued, and returns the violations since the last call.
const char* StandInViolations() {
  const std::lock_guard lock(gpu.mutex);
  RunAll();
  static std::string& taken = *new std::string;
  taken = std::exchange(gpu.violations, "");
  return taken.c_str();
}

}  // extern "C"
#pragma GCC visibility pop
