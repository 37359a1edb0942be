#ifndef HEADRACE_SERVER_HTTP_HTTP_SERVER_H_
#define HEADRACE_SERVER_HTTP_HTTP_SERVER_H_

#include <atomic>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "server/address.h"
#include "server/features.h"

namespace httplib {
class Server;
struct Request;
struct Response;
}  // namespace httplib

namespace headrace::server {

// Serves /healthz and the JSON API, read-only, until it is destroyed.
class HttpServer {
 public:
  // `features` must outlive the server.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Address address, Features& features);
  ~HttpServer();

  // With the port that was bound.
  const Address& address() const { return address_; }

 private:
  HttpServer(Address address, Features& features);
  void Answer(const httplib::Request& request, httplib::Response& response) const;

  Address address_;
  Features& features_;
  const std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_HTTP_HTTP_SERVER_H_
