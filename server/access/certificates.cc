#include "server/access/certificates.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "absl/functional/function_ref.h"
#include "core/base/file.h"
#include "core/base/status.h"

namespace headrace::server {
namespace {

absl::Status Unusable(const std::filesystem::path& file, absl::string_view wanted) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  if (const auto opened = OpenFile(file, O_RDONLY); !opened.ok()) return opened.status();
  return InvalidArgument(file.string(), " is not ", wanted, " (", reason ? reason : "unreadable",
                         ")");
}

std::string PemOf(absl::FunctionRef<void(BIO*)> write) {
  const std::shared_ptr<BIO> output(BIO_new(BIO_s_mem()), BIO_free);
  write(output.get());
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(output.get(), &text);
  return {text, size};
}

// gRPC reads fewer forms than OpenSSL does, so it gets what has been checked, written afresh.
void WriteOut(SSL_CTX* context, Certificates::Loaded& loaded) {
  loaded.chain = PemOf([&](BIO* output) {
    PEM_write_bio_X509(output, SSL_CTX_get0_certificate(context));
    STACK_OF(X509)* issuers = nullptr;
    SSL_CTX_get0_chain_certs(context, &issuers);
    for (int i = 0; i < sk_X509_num(issuers); ++i)
      PEM_write_bio_X509(output, sk_X509_value(issuers, i));
  });
  loaded.key = PemOf([&](BIO* output) {
    PEM_write_bio_PrivateKey(output, SSL_CTX_get0_privatekey(context), nullptr, nullptr, 0, nullptr,
                             nullptr);
  });
}

}  // namespace

absl::Status Certificates::Load() {
  const auto loaded = std::make_shared<Loaded>();
  loaded->context = {SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  SSL_CTX* context = loaded->context.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // OpenSSL would ask for a password on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, files_.chain.c_str()) != 1)
    return Unusable(files_.chain, "a PEM certificate");
  if (SSL_CTX_use_PrivateKey_file(context, files_.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return Unusable(files_.key, absl::StrCat("the unencrypted PEM key of ", files_.chain.string()));
  }
  WriteOut(context, *loaded);
  if (checks_clients()) {
    HEADRACE_ASSIGN_OR_RETURN(loaded->client_ca, ReadWholeFile(files_.client_ca));
    if (SSL_CTX_load_verify_file(context, files_.client_ca.c_str()) != 1)
      return Unusable(files_.client_ca, "a PEM certificate");
  }
  LOG_IF(WARNING, X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0)
      << files_.chain.string() << " has expired, so clients will refuse it";
  MutexLock lock(mutex_);
  current_ = loaded;
  return absl::OkStatus();
}

std::shared_ptr<const Certificates::Loaded> Certificates::current() const {
  MutexLock lock(mutex_);
  return current_;
}

}  // namespace headrace::server
