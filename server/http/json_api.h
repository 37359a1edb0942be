#ifndef HEADRACE_SERVER_HTTP_JSON_API_H_
#define HEADRACE_SERVER_HTTP_JSON_API_H_

#include <string>

#include "absl/status/statusor.h"
#include "server/features.h"

namespace headrace::server {

// The JSON of the RPC that a path under /api/v1/ stands for.
absl::StatusOr<std::string> AnswerApi(Features& features, const std::string& path,
                                      const std::string& page_token);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_HTTP_JSON_API_H_
