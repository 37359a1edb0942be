#include "server/etcd/store_recovery.h"

#include <glog/logging.h>

#include "absl/time/clock.h"
#include "core/base/file.h"
#include "core/settings/job_file.h"
#include "server/etcd/store_layout.h"

namespace headrace::server {
namespace {

// Other daemons may be doing the same. The format comes last, so that none of them takes a part
// for the whole.
absl::Status Refill(Etcd& etcd, const Listing& had, const Listing& found) {
  LOG(ERROR) << etcd.url()
             << " has lost all settings; putting back this daemon's copy, without history";
  for (const auto& [key, entry] : had.entries) {
    if (!JobOfKey(key) || found.entries.contains(key)) continue;
    const absl::Status put = etcd.PutIf(kSettingsPrefix + key, entry.value, 0);
    if (!absl::IsAborted(put)) HEADRACE_RETURN_IF_ERROR(put);
  }
  HEADRACE_RETURN_IF_ERROR(etcd.Commit({.puts = {FormatWrite()}}).status);
  return absl::AbortedError("it has just been refilled");
}

absl::Status SaveLost(const Etcd& etcd, const std::filesystem::path& folder, const Listing& had,
                      const Listing& found) {
  v1::JobFile lost;
  for (const auto& [key, entry] : had.entries) {
    const Etcd::Entry* now = found.Find(key);
    const std::optional<std::string> job = JobOfKey(key);
    if (!job || (now && now->value == entry.value)) continue;
    if (const std::optional<v1::Revision> revision = RevisionIn(entry))
      AddJob(*job, *revision, lost);
  }
  if (lost.jobs().empty()) return absl::OkStatus();
  const std::filesystem::path path = folder / absl::FormatTime("lost-settings-%Y%m%d-%H%M%E3S.json",
                                                               absl::Now(), absl::UTCTimeZone());
  HEADRACE_RETURN_IF_ERROR(WriteWholeFile(path, JobFileText(lost)));
  LOG(ERROR) << etcd.url() << " has been restored or replaced, which changes the settings of "
             << lost.jobs_size()
             << " of the jobs. To bring back what they had: headrace job import " << path.string();
  return absl::OkStatus();
}

}  // namespace

absl::Status VetSettings(Etcd& etcd, const std::filesystem::path& folder, const Listing& had,
                         const Listing& found) {
  const Etcd::Entry* format = found.Find(kFormatKey);
  HEADRACE_RETURN_IF_ERROR(CheckFormat(etcd, format));
  if (format == nullptr && had.Find(kFormatKey) != nullptr) {
    HEADRACE_RETURN_IF_ERROR(CheckFormat(etcd, had.Find(kFormatKey)));
    return Refill(etcd, had, found);
  }
  return had.LeadsTo(found) ? absl::OkStatus() : SaveLost(etcd, folder, had, found);
}

}  // namespace headrace::server
