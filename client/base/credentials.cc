#include "client/base/credentials.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/base/environment.h"
#include "core/base/loopback.h"
#include "core/base/status.h"
#include "core/base/text_file.h"
#include "core/base/units.h"

namespace headrace {
namespace {

constexpr size_t kMaxTokenBytes = 1000;

std::optional<std::string> Choose(const std::optional<std::string>& given, const char* variable) {
  return given ? given : TextVariable(variable);
}

absl::Status CheckMaySendToken(const std::string& address, const ClientOptions& options) {
  bool insecure = false;
  std::ignore = absl::SimpleAtob(TextVariable("HEADRACE_INSECURE").value_or(""), &insecure);
  if (options.insecure.value_or(insecure) || IsLoopback(address.substr(0, address.rfind(':'))))
    return absl::OkStatus();
  return InvalidArgument("the token would go to ", address,
                         " in clear. Set HEADRACE_CA for TLS, leave the token out, or allow this "
                         "with HEADRACE_INSECURE=1");
}

}  // namespace

absl::StatusOr<client::ClientFile> ReadClientFile(const ClientOptions& options) {
  client::ClientFile file;
  std::optional<std::string> path = Choose(options.config, "HEADRACE_CONFIG");
  if (const std::optional<std::string> home = TextVariable("HOME"); !path && home) {
    const std::string usual = *home + "/.config/headrace/config.json";
    if (std::error_code error; std::filesystem::exists(usual, error)) path = usual;
  }
  if (!path || path->empty()) return file;
  const absl::StatusOr<std::string> text =
      ReadAtMost(*path, kMiB, "that is the limit for a client file");
  if (!text.ok()) return InvalidArgument("cannot read the client file: ", text.status().message());
  // The parser's own words would quote the text around the fault, which may be the token.
  if (!google::protobuf::util::JsonStringToMessage(WithoutBom(*text), &file).ok()) {
    return InvalidArgument(*path,
                           " is not a client file: a JSON object in UTF-8, whose keys are "
                           "among address, daemons (a list), token, ca_pem and server_name");
  }
  return file;
}

absl::StatusOr<Credentials> LoadCredentials(const std::string& address,
                                            const ClientOptions& options, client::ClientFile file) {
  const auto names_it = [&](const std::string& each) {
    return absl::EqualsIgnoreCase(each, address);
  };
  if (!file.daemons().empty() && !names_it(file.address()) &&
      std::ranges::none_of(file.daemons(), names_it))
    file.Clear();
  const std::optional<std::string> ca = Choose(options.ca, "HEADRACE_CA");
  HEADRACE_ASSIGN_OR_RETURN(
      Credentials credentials,
      ReadCredentials(ca.value_or(""), Choose(options.cert, "HEADRACE_CERT").value_or(""),
                      Choose(options.key, "HEADRACE_KEY").value_or(""), ca ? "" : file.ca_pem()));
  credentials.server_name =
      Choose(options.server_name, "HEADRACE_SERVER_NAME").value_or(file.server_name());
  const std::string given = Choose(options.token, "HEADRACE_TOKEN").value_or(file.token());
  const absl::string_view token = absl::StripAsciiWhitespace(WithoutBom(given));
  // gRPC aborts the process on a header that it cannot send.
  if (token.size() > kMaxTokenBytes || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return InvalidArgument("the token must be the secret alone: one word of ASCII, in at most ",
                           kMaxTokenBytes, " bytes");
  }
  if (token.empty()) return credentials;
  if (credentials.ca.empty()) HEADRACE_RETURN_IF_ERROR(CheckMaySendToken(address, options));
  credentials.authorization = absl::StrCat("Bearer ", token);
  return credentials;
}

std::string AdviceOnConnecting(const Credentials& credentials, absl::string_view cause) {
  const bool tls = !credentials.ca.empty();
  if (absl::StrContains(cause, "Peer name"))
    return "its certificate is for another name; connect by that, or set HEADRACE_SERVER_NAME";
  if (absl::StrContains(cause, "certificate verify failed"))
    return "its certificate has expired, or is not signed by the CA in HEADRACE_CA";
  if (absl::StrContains(cause, "Connection refused") || absl::StrContains(cause, "DNS resolution"))
    return "start headraced there, or check the address";
  return absl::StrCat(tls ? "check the address, that the daemon uses TLS, and whether it wants a "
                            "client certificate "
                            "in HEADRACE_CERT and HEADRACE_KEY"
                          : "check the address, and set HEADRACE_CA if the daemon uses TLS",
                      ". A daemon with too many connections also hangs up, and logs that");
}

}  // namespace headrace
