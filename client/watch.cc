#include "client/settings_watch.h"

#include <google/protobuf/util/message_differencer.h>

#include "client/await.h"
#include "client/fork_guard.h"
#include "client/stream/stream_driver.h"
#include "core/base/status.h"
#include "headrace/v1/job.pb.h"

namespace headrace {

class SettingsWatch::Stream final : private StreamProtocol {
 public:
  Stream(std::shared_ptr<Connection> connection, std::string job)
      : connection_(std::move(connection)),
        job_(std::move(job)),
        driver_(connection_, "/headrace.v1.JobService/WatchJob", *this) {
    driver_.Start();
  }

  absl::StatusOr<v1::Snapshot> Next(Time deadline) {
    MutexLock lock(mutex_);
    const absl::Status waited = Await(*connection_, mutex_, changed_, deadline, [this] {
      mutex_.AssertHeld();
      return unread_ || !failure_.ok();
    });
    if (absl::IsDeadlineExceeded(waited)) {
      return absl::DeadlineExceededError(
          absl::StrCat("the settings of job ", job_, " have not changed"));
    }
    HEADRACE_RETURN_IF_ERROR(waited);
    if (!std::exchange(unread_, false)) return failure_;
    return *latest_;
  }

 private:
  absl::StatusOr<OutgoingMessage> Attach(const std::shared_ptr<grpc::Channel>&) override {
    v1::WatchJobRequest request;
    request.set_job(job_);
    return OutgoingMessage{request.SerializeAsString()};
  }

  std::optional<OutgoingMessage> Compose(Time&) override { return std::nullopt; }

  absl::Status Handle(IncomingMessage message) override {
    v1::WatchJobResponse response;
    if (!response.ParseFromString(message.fields)) {
      return absl::InternalError("the daemon's answer is not a WatchJobResponse");
    }
    backoff_.Reset();
    give_up_.reset();
    MutexLock lock(mutex_);
    unread_ |= !latest_ ||
               !google::protobuf::util::MessageDifferencer::Equals(*latest_, response.snapshot());
    latest_ = std::move(*response.mutable_snapshot());
    changed_.NotifyAll();
    return absl::OkStatus();
  }

  std::optional<Duration> Disconnected(const absl::Status& status) override {
    if (!give_up_) give_up_ = DeadlineAfter(connection_->options().reconnect_timeout);
    if (absl::IsUnavailable(status) && !driver_.stopping() && Clock::now() < *give_up_) {
      return backoff_.Next();
    }
    MutexLock lock(mutex_);
    failure_ = Annotate(status.ok() ? absl::UnavailableError("it was closed") : status,
                        absl::StrCat("the watch at ", connection_->address(), " has ended"));
    changed_.NotifyAll();
    return std::nullopt;
  }

  const std::shared_ptr<Connection> connection_;
  const std::string job_;
  Backoff backoff_;
  std::optional<Time> give_up_;
  Mutex mutex_;
  CondVar changed_;
  std::optional<v1::Snapshot> latest_ ABSL_GUARDED_BY(mutex_);
  bool unread_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  StreamDriver driver_;
};

SettingsWatch::SettingsWatch(std::shared_ptr<Connection> connection, const std::string& job)
    : stream_(LeakInForkedChild(new Stream(std::move(connection), job))) {}

absl::StatusOr<v1::Snapshot> SettingsWatch::Next(absl::Duration timeout) {
  HEADRACE_RETURN_IF_ERROR(CheckNotForked());
  return stream_->Next(DeadlineAfter(timeout));
}

}  // namespace headrace
