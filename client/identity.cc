#include "client/calls.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "core/base/status.h"

namespace headrace {

absl::StatusOr<const google::protobuf::MethodDescriptor*> MethodFor(
    const google::protobuf::Descriptor& request) {
  for (int i = 0; i < request.file()->service_count(); ++i) {
    const google::protobuf::ServiceDescriptor& service = *request.file()->service(i);
    for (int j = 0; j < service.method_count(); ++j) {
      const google::protobuf::MethodDescriptor* method = service.method(j);
      const bool unary = !method->client_streaming() && !method->server_streaming();
      if (unary && method->input_type() == &request) return method;
    }
  }
  return InvalidArgument("no unary RPC takes a ", request.full_name());
}

std::string PathOf(const google::protobuf::MethodDescriptor& method) {
  return absl::StrCat("/", method.service()->full_name(), "/", method.name());
}

bool TurnPage(google::protobuf::Message& response, google::protobuf::Message& request) {
  const auto* next = response.GetDescriptor()->FindFieldByName("next_page_token");
  if (next == nullptr) return false;
  const std::string token = response.GetReflection()->GetString(response, next);
  response.GetReflection()->ClearField(&response, next);
  request.GetReflection()->SetString(&request,
                                     request.GetDescriptor()->FindFieldByName("page_token"), token);
  return !token.empty();
}

std::string DefaultAuthor() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings;
  getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  return absl::StrCat(found ? found->pw_name : absl::StrCat(geteuid()), "@", HostName());
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace headrace
