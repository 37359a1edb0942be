#ifndef HEADRACE_SERVER_ACCESS_POLICY_H_
#define HEADRACE_SERVER_ACCESS_POLICY_H_

#include <google/protobuf/message.h>

#include <vector>

#include "absl/status/status.h"
#include "server/access/caller.h"

namespace headrace::server {

// What a call of one RPC needs. Fields are given by their path, such as "filter.job"; those of
// a stream are in its first message.
struct Permission {
  // Such as "JobService.GetJob".
  const char* method;
  Role role;
  // The fields that name jobs, and those that name channels.
  std::vector<const char*> job_fields;
  std::vector<const char*> channel_fields;
  // When this field is set, the call stores something, and needs Role::kJob.
  const char* storing_field = nullptr;
};

// Null for an RPC that has no row, which nobody may call.
const Permission* PermissionFor(const google::protobuf::MethodDescriptor& method);

// PERMISSION_DENIED unless the caller's role allows some calls of the RPC.
absl::Status Authorize(const Caller& caller, const google::protobuf::MethodDescriptor& method);
// The same, for this one.
absl::Status Authorize(const Caller& caller, const google::protobuf::MethodDescriptor& method,
                       const google::protobuf::Message& request);

// For a limited token, cuts the suggestions, which could be others' names, from a text that says
// that a job or a channel does not exist.
std::string WithoutOtherNames(const Caller& caller, std::string text);
absl::Status WithoutOtherNames(const Caller& caller, const absl::Status& status);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ACCESS_POLICY_H_
