#include "server/http/http_server.h"

#include <httplib.h>

#include "absl/strings/strip.h"
#include "server/http/json_api.h"

namespace headrace::server {
namespace {

// A page from elsewhere can reach loopback by pointing its own name at it.
bool NamesLoopback(const std::string& host_header) {
  return Address::Parse(host_header).value_or(Address{host_header}).IsLoopback();
}

int HttpStatusOf(const absl::Status& status) {
  if (absl::IsNotFound(status)) return 404;
  if (absl::IsInvalidArgument(status)) return 400;
  return absl::IsFailedPrecondition(status) ? 409 : 500;
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Address address, Features& features) {
  std::unique_ptr<HttpServer> self(new HttpServer(address, features));
  httplib::Server& server = *self->server_;
  // Its default, SO_REUSEPORT, would let a second daemon share the port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  // An open connection would hold up the daemon's stop.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(1);
  server.set_read_timeout(1);
  server.set_pre_routing_handler([&self = *self](const auto& request, auto& response) {
    self.Answer(request, response);
    return httplib::Server::HandlerResponse::Handled;
  });
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  if (address.port == 0) self->address_.port = server.bind_to_any_port(host);
  if (address.port == 0 ? self->address_.port < 0 : !server.bind_to_port(host, address.port)) {
    return address.InUse("--http_listen");
  }
  self->thread_ = std::thread([&self = *self] {
    self.server_->listen_after_bind();
    self.ended_ = true;
  });
  // stop() does nothing until the server runs.
  while (!server.is_running() && !self->ended_) std::this_thread::yield();
  return self;
}

HttpServer::HttpServer(Address address, Features& features)
    : address_(std::move(address)),
      features_(features),
      server_(std::make_unique<httplib::Server>()) {}

HttpServer::~HttpServer() {
  server_->stop();
  if (thread_.joinable()) thread_.join();
}

void HttpServer::Answer(const httplib::Request& request, httplib::Response& response) const {
  const auto reply = [&](int status, const std::string& body, const char* type = "text/plain") {
    response.status = status;
    response.set_header("X-Content-Type-Options", "nosniff");
    response.set_content(body, type);
  };
  if (address_.IsLoopback() && !NamesLoopback(request.get_header_value("Host"))) {
    reply(403, "the Host header must name a loopback address\n");
  } else if (request.method != "GET" && request.method != "HEAD") {
    response.set_header("Allow", "GET, HEAD");
    reply(405, "this server is read-only\n");
  } else if (request.path == "/healthz") {
    features_.channels->draining() ? reply(503, "stopping\n") : reply(200, "ok\n");
  } else if (const absl::StatusOr<std::string> json =
                 AnswerApi(features_, request.path, request.get_param_value("page_token"));
             json.ok()) {
    reply(200, *json, "application/json");
  } else {
    reply(HttpStatusOf(json.status()), absl::StrCat(json.status().message(), "\n"));
  }
}

}  // namespace headrace::server
