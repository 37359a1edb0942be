#ifndef HEADRACE_SERVER_HTTP_CODEC_H_
#define HEADRACE_SERVER_HTTP_CODEC_H_

#include <map>
#include <string>

#include "absl/functional/function_ref.h"

namespace headrace::server {

using Query = std::multimap<std::string, std::string>;

struct HttpRequest {
  std::string method;
  std::string path;
  Query query;
  std::string host;
  std::string authorization;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::map<std::string, std::string> headers;
};

// HTTP/1.1's syntax, from bytes to bytes. Thread-safe.
//
// `head` is the request line and the headers. `respond` is not called for a malformed one, which
// gets 400. Every answer has the security headers, and closes the connection.
std::string AnswerHttp(std::string head,
                       absl::FunctionRef<HttpResponse(const HttpRequest&)> respond);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_HTTP_CODEC_H_
