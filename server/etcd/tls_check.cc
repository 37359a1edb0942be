#include "server/etcd/tls_check.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <memory>

#include "core/base/file.h"
#include "core/base/status.h"

namespace headrace::server {
namespace {

constexpr timeval kTimeout = {.tv_sec = 0, .tv_usec = 500'000};

Descriptor ConnectTo(const Address& member) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(member.BareHost().c_str(), absl::StrCat(member.port).c_str(), &hints, &found) !=
      0)
    return {};
  const std::shared_ptr<addrinfo> owner(found, freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    Descriptor end(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      setsockopt(end.get(), SOL_SOCKET, option, &kTimeout, sizeof(kTimeout));
    if (connect(end.get(), found->ai_addr, found->ai_addrlen) == 0) return end;
  }
  return {};
}

// Such a member hangs up on a handshake, but so does a load balancer with no member behind it.
bool AnswersInPlainText(const Address& member) {
  constexpr absl::string_view kRequest = "GET /version HTTP/1.0\r\n\r\n";
  const Descriptor end = ConnectTo(member);
  std::string answer(sizeof("HTTP/1.0 200") - 1, ' ');
  return send(end.get(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL) > 0 &&
         recv(end.get(), answer.data(), answer.size(), MSG_WAITALL) > 0 && answer.ends_with(" 200");
}

std::shared_ptr<BIO> InputOf(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

std::shared_ptr<X509> NextCertificate(BIO& input) {
  return {PEM_read_bio_X509(&input, nullptr, nullptr, nullptr), X509_free};
}

std::shared_ptr<SSL> NewSession(const Address& member, const Credentials& credentials) {
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const auto authorities = InputOf(credentials.ca);
  while (const auto authority = NextCertificate(*authorities))
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
  const auto chain = InputOf(credentials.cert);
  if (const auto own = NextCertificate(*chain)) {
    SSL_CTX_use_certificate(context.get(), own.get());
    while (const auto issuer = NextCertificate(*chain))
      SSL_CTX_add1_chain_cert(context.get(), issuer.get());
    const std::shared_ptr<EVP_PKEY> key(
        PEM_read_bio_PrivateKey(InputOf(credentials.key).get(), nullptr, nullptr, nullptr),
        EVP_PKEY_free);
    SSL_CTX_use_PrivateKey(context.get(), key.get());
  }
  std::shared_ptr<SSL> session(SSL_new(context.get()), SSL_free);
  SSL_set1_host(session.get(), member.BareHost().c_str());
  SSL_set_tlsext_host_name(session.get(), member.BareHost().c_str());
  ERR_clear_error();
  return session;
}

}  // namespace

absl::Status CheckTlsOf(const Address& member, const Credentials& credentials) {
  const Descriptor end = ConnectTo(member);
  if (!end.valid()) return absl::OkStatus();
  const std::shared_ptr<SSL> session = NewSession(member, credentials);
  SSL_set_fd(session.get(), end.get());
  // In TLS 1.3 the verdict on a client's certificate comes after the handshake.
  if (char byte = 0; SSL_connect(session.get()) == 1) SSL_read(session.get(), &byte, 1);
  const int reason = ERR_GET_REASON(ERR_peek_error());
  ERR_clear_error();

  if (SSL_get_peer_cert_chain(session.get()) == nullptr) {
    if (credentials.ca.empty() || !AnswersInPlainText(member)) return absl::OkStatus();
    return FailedPrecondition("it does not use TLS; leave out --etcd_ca");
  }
  if (credentials.ca.empty()) return FailedPrecondition("it uses TLS; name its CA with --etcd_ca");
  if (const auto verdict = SSL_get_verify_result(session.get()); verdict != X509_V_OK) {
    return FailedPrecondition("its certificate is not trusted (",
                              X509_verify_cert_error_string(verdict),
                              "); check --etcd_ca and the endpoint's name");
  }
  if (reason < SSL_AD_REASON_OFFSET || reason > SSL_AD_REASON_OFFSET + UINT8_MAX)
    return absl::OkStatus();
  return FailedPrecondition("it wants a client certificate that it trusts (",
                            SSL_alert_desc_string_long(reason - SSL_AD_REASON_OFFSET),
                            "); check --etcd_cert and --etcd_key");
}

}  // namespace headrace::server
