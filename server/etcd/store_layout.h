#ifndef HEADRACE_SERVER_ETCD_STORE_LAYOUT_H_
#define HEADRACE_SERVER_ETCD_STORE_LAYOUT_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "headrace/v1/settings.pb.h"
#include "server/etcd/etcd.h"

// How settings lie in etcd. Daemons mirror the first two.
//
//   settings/format         the layout's version; every change writes it, so it dates the latest
//   settings/jobs/JOB       the job's latest v1.Revision
//   history/JOB/REVISION    an earlier one

namespace headrace::server {

inline constexpr char kSettingsPrefix[] = "settings/";
inline constexpr char kFormatKey[] = "format";
inline constexpr char kFormat[] = "1";
inline constexpr absl::string_view kJobsPrefix = "jobs/";

// Within kSettingsPrefix.
inline std::string JobKey(const std::string& job) { return absl::StrCat(kJobsPrefix, job); }

inline std::optional<std::string> JobOfKey(const std::string& key) {
  if (key.rfind(kJobsPrefix.data(), 0, kJobsPrefix.size()) != 0) return std::nullopt;
  std::string job = key.substr(kJobsPrefix.size());
  return CheckName("job", job).ok() ? std::optional(job) : std::nullopt;
}

inline std::string HistoryPrefix(const std::string& job) {
  return absl::StrCat("history/", job, "/");
}

inline std::string HistoryKey(const std::string& job, uint64_t revision) {
  return absl::StrFormat("%s%020d", HistoryPrefix(job), revision);
}

inline Etcd::Transaction::Write FormatWrite() {
  return {absl::StrCat(kSettingsPrefix, kFormatKey), kFormat};
}

inline absl::Status CheckFormat(const Etcd& etcd, const Etcd::Entry* format) {
  if (format == nullptr || format->value == kFormat) return absl::OkStatus();
  return FailedPrecondition(etcd.url(), " has settings of format ", Quote(format->value),
                            ", and this release knows ", kFormat,
                            "; run the release that wrote them");
}

// Nothing if it is damaged.
inline std::optional<v1::Revision> RevisionIn(const Etcd::Entry& entry) {
  v1::Revision revision;
  if (!revision.ParseFromString(entry.value) || revision.revision() == 0) return std::nullopt;
  return revision;
}

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ETCD_STORE_LAYOUT_H_
