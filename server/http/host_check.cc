#include "server/http/host_check.h"

#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/host_name.h"
#include "core/base/names.h"

namespace headrace::server {
namespace {

// In lower case, with no port and no final dot.
std::string NameIn(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const Address address = Address::Parse(text).value_or(Address{std::string(text)});
  return absl::AsciiStrToLower(absl::StripSuffix(address.host, "."));
}

bool IsIpAddress(const Address& address) {
  in6_addr parsed{};
  const int family = address.host.starts_with('[') ? AF_INET6 : AF_INET;
  return inet_pton(family, address.BareHost().c_str(), &parsed) == 1;
}

}  // namespace

HostCheck::HostCheck(const Address& listen, std::vector<std::string> names,
                     const Certificates* certificates)
    : loopback_(listen.IsLoopback()), names_(std::move(names)), certificates_(certificates) {
  if (!loopback_) names_.insert(names_.end(), {HostName(), listen.host});
  for (std::string& name : names_) name = NameIn(name);
  std::erase(names_, "");
}

absl::Status HostCheck::Check(const std::string& header) const {
  const Address named = {NameIn(header)};
  if (named.IsLoopback() || std::ranges::count(names_, named.host) > 0 ||
      (!loopback_ && (IsIpAddress(named) || CertificateCovers(named.host)))) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat(
      "the Host header must name ",
      loopback_ ? "a loopback address" : "an IP address, this host or a name in its certificate",
      "; to allow ", Quote(named.host), ", add it to --http_hosts"));
}

bool HostCheck::CertificateCovers(const std::string& name) const {
  // To OpenSSL a leading dot stands for any subdomain.
  if (certificates_ == nullptr || name.empty() || name[0] == '.') return false;
  const auto loaded = certificates_->current();
  return X509_check_host(SSL_CTX_get0_certificate(loaded->context.get()), name.data(), name.size(),
                         0, nullptr) == 1;
}

}  // namespace headrace::server
