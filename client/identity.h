#ifndef HEADRACE_CLIENT_CALLS_H_
#define HEADRACE_CLIENT_CALLS_H_

#include <google/protobuf/message.h>

#include <string>

#include "absl/status/statusor.h"

namespace headrace {

// The unary RPC that takes this type of request.
absl::StatusOr<const google::protobuf::MethodDescriptor*> MethodFor(
    const google::protobuf::Descriptor& request);

// Such as "/headrace.v1.JobService/GetJob".
std::string PathOf(const google::protobuf::MethodDescriptor& method);

// For a paged RPC: moves the response's next_page_token into the request. False if there is
// no further page.
bool TurnPage(google::protobuf::Message& response, google::protobuf::Message& request);

// USER@HOST, as the author of a change.
std::string DefaultAuthor();

std::string HostName();

}  // namespace headrace

#endif  // HEADRACE_CLIENT_CALLS_H_
