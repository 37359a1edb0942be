#ifndef HEADRACE_CLIENT_STREAM_BUFFER_POOL_H_
#define HEADRACE_CLIENT_STREAM_BUFFER_POOL_H_

#include <memory>
#include <vector>

#include "core/base/mutex.h"

namespace headrace {

// Reuses large buffers, whose fresh pages would cost more than the copy into them.
// It keeps only a few. Thread-safe, and buffers may outlive it.
class BufferPool {
 public:
  // Null if memory has run out.
  std::shared_ptr<std::byte> Allocate(size_t size);

 private:
  struct Buffer {
    std::shared_ptr<std::byte> data;
    size_t size = 0;
  };
  struct Shelf {
    Mutex mutex;
    std::vector<Buffer> buffers ABSL_GUARDED_BY(mutex);
  };

  const std::shared_ptr<Shelf> shelf_ = std::make_shared<Shelf>();
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_BUFFER_POOL_H_
