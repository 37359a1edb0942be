#ifndef HEADRACE_SERVER_ACCESS_CERTIFICATES_H_
#define HEADRACE_SERVER_ACCESS_CERTIFICATES_H_

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "core/base/mutex.h"

struct ssl_ctx_st;

namespace headrace::server {

// The daemon's TLS identity, for each new connection to ask for. Thread-safe.
class Certificates {
 public:
  struct Files {
    std::filesystem::path chain;
    std::filesystem::path key;
    // If given, clients need a certificate that this has signed.
    std::filesystem::path client_ca;
  };

  // As PEM text.
  struct Loaded {
    std::string chain;
    std::string key;
    std::string client_ca;
    // A server's SSL_CTX that holds all three.
    std::shared_ptr<ssl_ctx_st> context;
  };

  explicit Certificates(Files files) : files_(std::move(files)) {}

  // Reads and checks the files. After an error, current() is as before.
  absl::Status Load();

  // Null until Load() has succeeded.
  std::shared_ptr<const Loaded> current() const;
  bool checks_clients() const { return !files_.client_ca.empty(); }

 private:
  const Files files_;
  mutable Mutex mutex_;
  std::shared_ptr<const Loaded> current_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ACCESS_CERTIFICATES_H_
