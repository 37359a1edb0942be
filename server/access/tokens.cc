#include "server/access/tokens.h"

#include <openssl/crypto.h>

#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "core/base/text_file.h"
#include "core/base/units.h"

namespace headrace::server {
namespace {

constexpr size_t kMaxFileBytes = 16 * kMiB;
constexpr absl::string_view kScheme = "Bearer ";

}  // namespace

absl::Status Tokens::Load() {
  if (!required()) return absl::OkStatus();
  // A pipe would hold up a reload for good.
  std::error_code ignored;
  if (std::filesystem::is_other(file_, ignored))
    return InvalidArgument(file_.string(), " is not a regular file");
  HEADRACE_ASSIGN_OR_RETURN(
      const std::string text,
      ReadAtMost(file_, kMaxFileBytes, "that is the limit for a tokens file"));
  absl::StatusOr<std::vector<Token>> tokens = ParseTokenFile(text);
  if (!tokens.ok()) return Annotate(tokens.status(), file_.string());
  MutexLock lock(mutex_);
  tokens_ = *std::move(tokens);
  ++generation_;
  return absl::OkStatus();
}

absl::StatusOr<Caller> Tokens::Authenticate(absl::string_view authorization) const {
  if (!required()) return Caller();
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "this daemon needs a token; set HEADRACE_TOKEN, or send Authorization: Bearer TOKEN");
  }
  const Digest digest = DigestOf(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  const Token* found = nullptr;
  MutexLock lock(mutex_);
  for (const Token& token : tokens_) {
    if (CRYPTO_memcmp(token.digest.data(), digest.data(), digest.size()) == 0) found = &token;
  }
  if (found == nullptr) {
    return absl::UnauthenticatedError(
        "this daemon does not know the token; it is mistyped, or is not in --tokens_file");
  }
  Caller caller = found->holder;
  caller.authorization = std::string(authorization);
  return caller;
}

}  // namespace headrace::server
