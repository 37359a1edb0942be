#include "server/etcd/options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace::server {
namespace {

constexpr absl::string_view kScheme = "etcd://";
constexpr char kDefaultPrefix[] = "headrace";
constexpr size_t kMaxEndpoints = 9;

}  // namespace

absl::StatusOr<EtcdOptions> EtcdOptions::FromUrl(absl::string_view url) {
  // First, as the other messages quote the text.
  if (absl::StrContains(url, '@'))
    return InvalidArgument(
        "it takes no user or password; use --etcd_user and --etcd_password_file");
  if (!absl::StartsWithIgnoreCase(url, kScheme) ||
      absl::StrContains(url.substr(kScheme.size()), "://")) {
    return InvalidArgument(Quote(url),
                           " is neither sqlite nor etcd://HOST:PORT,HOST:PORT[/PREFIX]; ",
                           "for TLS, add --etcd_ca");
  }
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(url.substr(kScheme.size()), absl::MaxSplits('/', 1));
  EtcdOptions options;
  for (const absl::string_view endpoint : absl::StrSplit(parts.first, ',')) {
    HEADRACE_ASSIGN_OR_RETURN(options.endpoints.emplace_back(),
                              Address::Parse(absl::StripAsciiWhitespace(endpoint)));
  }
  if (options.endpoints.size() > kMaxEndpoints)
    return InvalidArgument("name at most ", kMaxEndpoints, " endpoints");
  // With no slash inside, no store's keys lie among another's.
  const absl::string_view prefix =
      parts.second.empty() ? kDefaultPrefix : absl::StripSuffix(parts.second, "/");
  HEADRACE_RETURN_IF_ERROR(CheckName("prefix", prefix));
  options.prefix = absl::StrCat(prefix, "/");
  return options;
}

std::string EtcdOptions::Url() const {
  const absl::string_view name = absl::StripSuffix(prefix, "/");
  const std::string list = absl::StrJoin(
      endpoints, ",", [](std::string* out, const Address& each) { *out += each.ToString(); });
  return name == kDefaultPrefix ? absl::StrCat(kScheme, list)
                                : absl::StrCat(kScheme, list, "/", name);
}

}  // namespace headrace::server
