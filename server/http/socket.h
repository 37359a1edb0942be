#ifndef HEADRACE_SERVER_HTTP_SOCKET_H_
#define HEADRACE_SERVER_HTTP_SOCKET_H_

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "core/base/file.h"
#include "server/access/certificates.h"

struct ssl_st;

namespace headrace::server {

// An accepted non-blocking socket, with or without TLS. One thread uses it.
class Socket {
 public:
  enum class Outcome { kProgress, kBlocked, kEnded };

  // `certificates` is null for no TLS. A client may go without a certificate, but the handshake
  // fails on one that does not verify.
  Socket(Descriptor descriptor, const Certificates* certificates);

  // Appends what has arrived, up to 16 KiB.
  Outcome Read(std::string& bytes);
  // Removes what it has sent from the front. After kBlocked, pass the same bytes again.
  Outcome Write(absl::string_view& bytes);
  // Tells the client that no more will come. Read() then gives bytes as they are on the wire.
  void EndWriting();

  bool HasClientCertificate() const;
  int descriptor() const { return descriptor_.get(); }
  // The poll events to wait for after kBlocked.
  short awaited() const { return awaited_; }
  // The client's IP address.
  const std::string& peer() const { return peer_; }

 private:
  Outcome OutcomeOf(int result, short plain_event);

  const Descriptor descriptor_;
  const std::string peer_;
  bool secure_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  short awaited_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_HTTP_SOCKET_H_
