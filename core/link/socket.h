#ifndef HEADRACE_CORE_LINK_SOCKET_H_
#define HEADRACE_CORE_LINK_SOCKET_H_

#include <sys/uio.h>

#include <memory>
#include <span>
#include <string>

#include "core/base/file.h"

struct ssl_st;

namespace headrace {

// A TCP connection, with or without TLS, whose calls never wait and raise no signal. Reads and
// writes carry the handshake along. Not thread-safe.
class Socket {
 public:
  // About the most that TLS holds.
  static const size_t kTlsBufferBytes;

  // `connection` does not block, and may still be connecting. `tls` is null, or set up for its
  // role. `preface` goes first, in the clear.
  Socket(Descriptor connection, std::shared_ptr<ssl_st> tls, std::string preface = "");
  // The other end hears of it even if a forked child has the descriptor too.
  ~Socket();
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  // These return the bytes that they have moved, which is 0 only if they must wait or it has ended.
  size_t Read(std::span<const iovec> targets);
  size_t Write(std::span<const iovec> sources);
  // Returns whether all that was written has reached the kernel.
  bool Flush();
  void EndWriting();
  // At least this much is yet to be read, so less need not make it readable.
  void Expect(size_t bytes);

  int fd() const { return connection_.get(); }
  bool expects_much() const { return low_water_ > 1; }
  bool ended() const { return !ending_.empty(); }
  // Why it has. What had arrived can still be read.
  const std::string& ending() const { return ending_; }

 private:
  // Take what a call has returned.
  size_t Moved(ssize_t result);
  void NoteTlsResult(int result);

  const Descriptor connection_;
  const std::shared_ptr<ssl_st> tls_;
  // TLS records are gathered here, to spare a system call for each.
  std::string unsent_;
  size_t sent_ = 0;
  int low_water_ = 1;
  std::string ending_;
};

}  // namespace headrace

#endif  // HEADRACE_CORE_LINK_SOCKET_H_
