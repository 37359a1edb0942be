#ifndef HEADRACE_SERVER_ETCD_LINK_KEEPER_H_
#define HEADRACE_SERVER_ETCD_LINK_KEEPER_H_

#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "server/etcd/link.h"

namespace headrace::server {

// The time that a member gets to answer.
inline constexpr auto kEtcdAnswerTime = std::chrono::seconds(2);

// Keeps a link to a member that has a leader. Its thread checks the link with a quorum read every
// two seconds, and tries the endpoints in turn once it is broken. Thread-safe.
class LinkKeeper {
 public:
  // Tries each endpoint once. It fails if none works and one has refused these options.
  static absl::StatusOr<std::unique_ptr<LinkKeeper>> Start(EtcdOptions options);
  ~LinkKeeper();

  // Waits only just after a link has broken, while another member may yet take over.
  absl::StatusOr<std::shared_ptr<EtcdLink>> Await(Time deadline);
  // UNAVAILABLE, naming the endpoints.
  absl::Status Away(const absl::Status& cause) const;

  const EtcdOptions& options() const { return options_; }

 private:
  explicit LinkKeeper(EtcdOptions options);

  void Run();
  // Makes the next endpoint the one in use, if it works.
  absl::Status TryNext(bool starting);
  absl::Status Probe(EtcdLink& link, bool starting);
  void NoteBreak();
  bool Working() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return link_ && link_->fault().ok();
  }

  const EtcdOptions options_;
  size_t next_;
  Canceller stop_;
  Mutex mutex_;
  CondVar changed_;
  std::shared_ptr<EtcdLink> link_ ABSL_GUARDED_BY(mutex_);
  absl::Status cause_ ABSL_GUARDED_BY(mutex_);
  Time patient_until_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ETCD_LINK_KEEPER_H_
