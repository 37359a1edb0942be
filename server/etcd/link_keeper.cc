#include "server/etcd/link_keeper.h"

#include <glog/logging.h>

#include "core/base/names.h"
#include "core/base/status.h"
#include "server/etcd/tls_check.h"

namespace headrace::server {
namespace {

using std::chrono::milliseconds;

constexpr auto kProbeInterval = std::chrono::seconds(2);
// Long enough for an election, with etcd's default timing.
constexpr auto kPatience = milliseconds(2500);
constexpr auto kHurriedPause = milliseconds(100);
constexpr auto kPause = milliseconds(500);
// A login is slow for etcd, by design.
constexpr auto kRefusedPause = std::chrono::seconds(3);

}  // namespace

// Daemons start at different endpoints, which spreads their load.
LinkKeeper::LinkKeeper(EtcdOptions options)
    : options_(std::move(options)), next_(RandomToken() % options_.endpoints.size()) {}

absl::StatusOr<std::unique_ptr<LinkKeeper>> LinkKeeper::Start(EtcdOptions options) {
  std::unique_ptr<LinkKeeper> self(new LinkKeeper(std::move(options)));
  absl::Status status;
  absl::Status refusal;
  for (size_t i = 0; i < self->options_.endpoints.size(); ++i) {
    status = self->TryNext(/*starting=*/true);
    if (status.ok()) break;
    if (!absl::IsUnavailable(status)) refusal.Update(status);
  }
  if (!status.ok() && !refusal.ok()) return refusal;
  self->thread_ = std::thread(&LinkKeeper::Run, self.get());
  return self;
}

LinkKeeper::~LinkKeeper() {
  stop_.Cancel();
  {
    MutexLock lock(mutex_);
    changed_.NotifyAll();
  }
  if (thread_.joinable()) thread_.join();
}

absl::StatusOr<std::shared_ptr<EtcdLink>> LinkKeeper::Await(Time deadline) {
  MutexLock lock(mutex_);
  NoteBreak();
  while (!Working() && Clock::now() < std::min(deadline, patient_until_)) {
    changed_.WaitUntil(mutex_, std::min(deadline, patient_until_));
    NoteBreak();
  }
  if (link_) return link_;
  return Away(cause_);
}

absl::Status LinkKeeper::Away(const absl::Status& cause) const {
  return absl::UnavailableError(
      absl::StrCat(options_.Url(), " is unavailable (", cause.message(), ")"));
}

void LinkKeeper::NoteBreak() {
  mutex_.AssertHeld();
  if (!link_ || Working()) return;
  cause_ = Annotate(link_->fault(), link_->member().ToString());
  LOG(WARNING) << "Lost the etcd member " << cause_.message();
  link_.reset();
  patient_until_ = Clock::now() + kPatience;
}

void LinkKeeper::Run() {
  MutexLock lock(mutex_);
  Time next_probe = Clock::now() + kProbeInterval;
  Time next_try = Clock::now();
  while (!stop_.cancelled()) {
    NoteBreak();
    const std::shared_ptr<EtcdLink> link = link_;
    if (const Time due = link ? next_probe : next_try; Clock::now() < due) {
      changed_.WaitUntil(mutex_, due);
      continue;
    }
    const Duration pause = Clock::now() < patient_until_ ? kHurriedPause : kPause;
    MutexUnlock unlock(mutex_);
    const absl::Status status =
        link ? Probe(*link, /*starting=*/false) : TryNext(/*starting=*/false);
    if (link && !status.ok()) link->Break(status);
    next_probe = Clock::now() + kProbeInterval;
    if (!link)
      next_try =
          Clock::now() + (status.ok() || absl::IsUnavailable(status) ? pause : kRefusedPause);
  }
}

absl::Status LinkKeeper::TryNext(bool starting) {
  const Address& member = options_.endpoints[next_++ % options_.endpoints.size()];
  const auto link = EtcdLink::Create(options_, member, [this] {
    MutexLock lock(mutex_);
    changed_.NotifyAll();
  });
  absl::Status status =
      Annotate(link.ok() ? Probe(**link, starting) : link.status(), member.ToString());
  MutexLock lock(mutex_);
  cause_ = status;
  if (status.ok()) {
    LOG(INFO) << "Using the etcd member " << member.ToString();
    link_ = *link;
    changed_.NotifyAll();
  }
  return status;
}

absl::Status LinkKeeper::Probe(EtcdLink& link, bool starting) {
  etcdserverpb::RangeRequest request;
  request.set_key(options_.prefix);
  etcdserverpb::RangeResponse response;
  const Time deadline = Clock::now() + kEtcdAnswerTime;
  absl::Status status = link.Call(
      [&](EtcdLink::Stubs& stubs, grpc::ClientContext& context) {
        return stubs.keys.Range(&context, request, &response);
      },
      deadline, &stop_);
  if (status.ok() || absl::IsCancelled(status)) return status;
  if (!absl::IsUnavailable(status)) {
    return FailedPrecondition(status.message(),
                              "; check --etcd_user and --etcd_password_file, and that the user may "
                              "read and write the prefix ",
                              options_.prefix);
  }
  if (starting && Clock::now() < deadline)
    HEADRACE_RETURN_IF_ERROR(CheckTlsOf(link.member(), link.credentials()));
  return status;
}

}  // namespace headrace::server
