#ifndef HEADRACE_SERVER_SETTINGS_WATCHER_H_
#define HEADRACE_SERVER_SETTINGS_WATCHER_H_

#include <optional>
#include <string>
#include <utility>

#include "core/base/mutex.h"
#include "server/settings/settings.h"

namespace headrace::server {

// Lets one thread wait for changes to a job's snapshot.
class SettingsWatcher {
 public:
  SettingsWatcher(Settings& settings, const std::string& job)
      : settings_(settings),
        job_(job),
        subscription_(settings.Subscribe(job, [this](const std::string&) {
          MutexLock lock(mutex_);
          changed_ = true;
          condition_.NotifyAll();
        })) {}

  // The snapshot, at once the first time and then if it changes by the deadline.
  std::optional<v1::Snapshot> Next(Time deadline) {
    MutexLock lock(mutex_);
    while (!changed_ && Clock::now() < deadline) condition_.WaitUntil(mutex_, deadline);
    if (!std::exchange(changed_, false)) return std::nullopt;
    return settings_.SnapshotOf(job_);
  }

 private:
  Settings& settings_;
  const std::string job_;
  Mutex mutex_;
  CondVar condition_;
  bool changed_ ABSL_GUARDED_BY(mutex_) = true;
  const Settings::Subscription subscription_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_SETTINGS_WATCHER_H_
