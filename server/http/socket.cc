#include "server/http/socket.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

namespace headrace::server {
namespace {

// A whole TLS record, so that OpenSSL keeps back nothing that poll() would not show.
constexpr int kReadBytes = 16 << 10;
constexpr size_t kWriteBytes = 256 << 10;
constexpr unsigned char kSessionContext[] = "http";

std::string PeerOf(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof(storage);
  char peer[NI_MAXHOST] = {};
  if (getpeername(socket, address, &length) == 0)
    getnameinfo(address, length, peer, sizeof(peer), nullptr, 0, NI_NUMERICHOST);
  return peer;
}

}  // namespace

Socket::Socket(Descriptor descriptor, const Certificates* certificates)
    : descriptor_(std::move(descriptor)),
      peer_(PeerOf(descriptor_.get())),
      secure_(certificates != nullptr),
      tls_(secure_ ? SSL_new(certificates->current()->context.get()) : nullptr, SSL_free),
      awaited_(POLLIN) {
  if (!tls_) return;
  SSL_set_fd(tls_.get(), descriptor_.get());
  SSL_set_options(tls_.get(), SSL_OP_NO_RENEGOTIATION);
  // Without one, a client that resumes a verified session is refused.
  SSL_set_session_id_context(tls_.get(), kSessionContext, sizeof(kSessionContext));
  if (certificates->checks_clients()) SSL_set_verify(tls_.get(), SSL_VERIFY_PEER, nullptr);
  SSL_set_accept_state(tls_.get());
}

Socket::Outcome Socket::Read(std::string& bytes) {
  if (secure_ && !tls_) return Outcome::kEnded;
  char buffer[kReadBytes];
  ERR_clear_error();
  const int count = secure_ ? SSL_read(tls_.get(), buffer, kReadBytes)
                            : static_cast<int>(recv(descriptor(), buffer, kReadBytes, 0));
  if (count > 0) bytes.append(buffer, count);
  return OutcomeOf(count, POLLIN);
}

Socket::Outcome Socket::Write(absl::string_view& bytes) {
  const auto size = static_cast<int>(std::min(bytes.size(), kWriteBytes));
  ERR_clear_error();
  const int count = secure_
                        ? SSL_write(tls_.get(), bytes.data(), size)
                        : static_cast<int>(send(descriptor(), bytes.data(), size, MSG_NOSIGNAL));
  if (count > 0) bytes.remove_prefix(count);
  return OutcomeOf(count, POLLOUT);
}

void Socket::EndWriting() {
  if (secure_) SSL_shutdown(tls_.get());
  secure_ = false;
  shutdown(descriptor(), SHUT_WR);
  awaited_ = POLLIN;
}

bool Socket::HasClientCertificate() const {
  return tls_ && SSL_get0_peer_certificate(tls_.get()) != nullptr &&
         SSL_get_verify_result(tls_.get()) == X509_V_OK;
}

Socket::Outcome Socket::OutcomeOf(int result, short plain_event) {
  awaited_ = plain_event;
  if (result > 0) return Outcome::kProgress;
  if (!secure_)
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? Outcome::kBlocked : Outcome::kEnded;
  const int error = SSL_get_error(tls_.get(), result);
  if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return Outcome::kEnded;
  awaited_ = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  return Outcome::kBlocked;
}

}  // namespace headrace::server
