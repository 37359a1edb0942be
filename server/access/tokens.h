#ifndef HEADRACE_SERVER_ACCESS_TOKENS_H_
#define HEADRACE_SERVER_ACCESS_TOKENS_H_

#include <atomic>
#include <filesystem>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "server/access/caller.h"
#include "server/access/token_file.h"

namespace headrace::server {

// The bearer tokens that the daemon accepts. Thread-safe.
class Tokens {
 public:
  // With no file, anyone is an operator. With one, nobody is let in until Load() has succeeded.
  explicit Tokens(std::filesystem::path file = {}) : file_(std::move(file)) {}

  // Reads the file. After an error, the tokens are as before.
  absl::Status Load();

  // Takes an Authorization header. Its time does not depend on how near a wrong token is.
  absl::StatusOr<Caller> Authenticate(absl::string_view authorization) const;

  bool required() const { return !file_.empty(); }
  // Changes with each Load(), after which open streams must be checked again.
  uint64_t generation() const { return generation_; }

 private:
  const std::filesystem::path file_;
  std::atomic<uint64_t> generation_ = 0;
  mutable Mutex mutex_;
  std::vector<Token> tokens_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ACCESS_TOKENS_H_
