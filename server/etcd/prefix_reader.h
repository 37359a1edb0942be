#ifndef HEADRACE_SERVER_ETCD_PREFIX_READER_H_
#define HEADRACE_SERVER_ETCD_PREFIX_READER_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/etcd/link.h"
#include "server/etcd/listing.h"

namespace headrace::server {

// Reads the keys under one prefix over one link, until it is cancelled. Thread-safe.
class PrefixReader {
 public:
  using Take =
      absl::FunctionRef<void(const std::vector<Listing::Change>& changes, int64_t revision)>;

  PrefixReader(std::shared_ptr<EtcdLink> link, std::string prefix)
      : link_(std::move(link)), prefix_(std::move(prefix)) {}

  absl::StatusOr<Listing> List();
  // Hands on the changes after `revision`, and says at last why it cannot go on.
  absl::Status Watch(int64_t revision, Take take);

  void Cancel() { canceller_.Cancel(); }
  // OK while its link works.
  absl::Status fault() const { return link_->fault(); }

 private:
  const std::shared_ptr<EtcdLink> link_;
  const std::string prefix_;
  Canceller canceller_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ETCD_PREFIX_READER_H_
