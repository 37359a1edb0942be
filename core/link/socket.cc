#include "core/link/socket.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>
#include <system_error>

#include "core/base/units.h"

namespace headrace {
namespace {

// Records are sealed, and fetched, this much at a time, which stays in the cache.
constexpr size_t kTlsRunBytes = 128 * kKiB;
// A reader that wakes for each packet keeps interrupting its writer.
constexpr size_t kMinWakeBytes = 64 * kKiB;
constexpr size_t kMaxWakeBytes = 512 * kKiB;
constexpr char kClosed[] = "the other end has closed the connection";

// Its data is the std::string that it appends to.
const BIO_METHOD* Appender() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "appender");
    BIO_meth_set_write(made, [](BIO* self, const char* bytes, int size) {
      static_cast<std::string*>(BIO_get_data(self))->append(bytes, size);
      return size;
    });
    BIO_meth_set_ctrl(
        made, [](BIO*, int command, long, void*) -> long { return command == BIO_CTRL_FLUSH; });
    return made;
  }();
  return method;
}

}  // namespace

// A run that is fetched, and a string that has grown by doubling to hold one that is sealed.
const size_t Socket::kTlsBufferBytes = 3 * kTlsRunBytes;

Socket::Socket(Descriptor connection, std::shared_ptr<ssl_st> tls, std::string preface)
    : connection_(std::move(connection)), tls_(std::move(tls)), unsent_(std::move(preface)) {
  if (!tls_) return;
  BIO* const output = BIO_new(Appender());
  BIO_set_data(output, &unsent_);
  BIO_set_init(output, 1);
  SSL_set_bio(tls_.get(), BIO_new_socket(fd(), BIO_NOCLOSE), output);
  SSL_set_min_proto_version(tls_.get(), TLS1_3_VERSION);
  SSL_set_num_tickets(tls_.get(), 0);
  SSL_set_mode(tls_.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_set_read_ahead(tls_.get(), 1);
  SSL_set_default_read_buffer_len(tls_.get(), kTlsRunBytes);
}

Socket::~Socket() { shutdown(fd(), SHUT_RDWR); }

size_t Socket::Read(std::span<const iovec> targets) {
  if (!tls_) {
    msghdr message = {.msg_iov = const_cast<iovec*>(targets.data()), .msg_iovlen = targets.size()};
    return Moved(recvmsg(fd(), &message, 0));
  }
  ERR_clear_error();
  size_t total = 0;
  for (const iovec& target : targets) {
    for (size_t done = 0, count = 0; done < target.iov_len; done += count, total += count) {
      const int result = SSL_read_ex(tls_.get(), static_cast<char*>(target.iov_base) + done,
                                     target.iov_len - done, &count);
      if (result == 1) continue;
      NoteTlsResult(result);
      return total;
    }
  }
  return total;
}

size_t Socket::Write(std::span<const iovec> sources) {
  if (!Flush()) return 0;
  if (!tls_) {
    const msghdr message = {.msg_iov = const_cast<iovec*>(sources.data()),
                            .msg_iovlen = sources.size()};
    return Moved(sendmsg(fd(), &message, MSG_NOSIGNAL));
  }
  ERR_clear_error();
  size_t total = 0;
  for (const iovec& source : sources) {
    size_t count = 0;
    const int result = SSL_write_ex(tls_.get(), source.iov_base,
                                    std::min(source.iov_len, kTlsRunBytes - total), &count);
    if (result != 1) NoteTlsResult(result);
    if (result != 1 || (total += count) == kTlsRunBytes) break;
  }
  return total;
}

bool Socket::Flush() {
  while (sent_ < unsent_.size()) {
    const size_t count = Moved(send(fd(), &unsent_[sent_], unsent_.size() - sent_, MSG_NOSIGNAL));
    if (count == 0) return false;
    sent_ += count;
  }
  unsent_.clear();
  sent_ = 0;
  return true;
}

void Socket::EndWriting() { shutdown(fd(), SHUT_WR); }

void Socket::Expect(size_t bytes) {
  // TLS may hold part of a record already.
  if (tls_) bytes -= std::min<size_t>(bytes, SSL3_RT_MAX_PACKET_SIZE);
  const int level = bytes < kMinWakeBytes ? 1 : static_cast<int>(std::min(bytes, kMaxWakeBytes));
  if (std::exchange(low_water_, level) != level)
    setsockopt(fd(), SOL_SOCKET, SO_RCVLOWAT, &level, sizeof(level));
}

size_t Socket::Moved(ssize_t result) {
  if (result > 0) return result;
  if (!ended() && (result == 0 || errno != EAGAIN))
    ending_ = result == 0 ? kClosed : std::generic_category().message(errno);
  return 0;
}

void Socket::NoteTlsResult(int result) {
  if (SSL_get_error(tls_.get(), result) != SSL_ERROR_WANT_READ && !ended()) {
    const char* const reason = ERR_reason_error_string(ERR_peek_error());
    ending_ = reason != nullptr ? reason : kClosed;
  }
  ERR_clear_error();
}

}  // namespace headrace
