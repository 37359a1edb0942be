#include "server/fleet/directory.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/wire/timestamp.h"

namespace headrace::server {
namespace {

constexpr char kPrefix[] = "fleet/";

}  // namespace

std::string DaemonKey(const std::string& address) {
  return absl::StrCat(kPrefix, "daemons/", address);
}

std::string PlacementKey(const std::string& job, const std::string& address) {
  return absl::StrCat(kPrefix, "jobs/", job, "/", address);
}

std::string RunClaimKey(const std::string& job) { return absl::StrCat(kPrefix, "runs/", job); }

std::string LatestRun(const Placements& placements) {
  const auto latest = std::ranges::max_element(
      placements, {}, [](const auto& entry) { return FromTimestamp(entry.second.run_time()); });
  return latest == placements.end() ? "" : latest->second.run();
}

absl::StatusOr<std::unique_ptr<Directory>> Directory::Open(Etcd& etcd,
                                                           const std::filesystem::path& copy) {
  std::unique_ptr<Directory> self(new Directory());
  HEADRACE_ASSIGN_OR_RETURN(
      self->mirror_,
      Mirror::Open(etcd, kPrefix, copy, std::bind_front(&Directory::Note, self.get())));
  return self;
}

std::map<std::string, v1::Daemon> Directory::Registered() const {
  MutexLock lock(mutex_);
  return registered_;
}

bool Directory::Knows(const std::string& address) const {
  MutexLock lock(mutex_);
  return registered_.contains(address) ||
         std::ranges::any_of(jobs_, [&](const auto& job) { return job.second.contains(address); });
}

std::vector<std::string> Directory::JobNames() const {
  MutexLock lock(mutex_);
  std::vector<std::string> names;
  for (const auto& entry : jobs_) names.push_back(entry.first);
  return names;
}

std::vector<std::string> Directory::JobsAt(const std::string& address) const {
  MutexLock lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [name, placements] : jobs_) {
    if (placements.contains(address)) names.push_back(name);
  }
  return names;
}

Placements Directory::PlacementsOf(const std::string& job) const {
  MutexLock lock(mutex_);
  const auto found = jobs_.find(job);
  return found == jobs_.end() ? Placements() : found->second;
}

std::optional<Placement> Directory::Find(const std::string& job, const std::string& address) const {
  MutexLock lock(mutex_);
  const auto found = jobs_.find(job);
  if (found == jobs_.end() || !found->second.contains(address)) return std::nullopt;
  return found->second.at(address);
}

Placements Directory::RankPlacementsOf(const std::string& job) const {
  const Placements all = PlacementsOf(job);
  const std::string run = LatestRun(all);
  MutexLock lock(mutex_);
  std::set<uint32_t> served;
  for (const auto& [address, placement] : all) {
    if (registered_.contains(address))
      served.insert(placement.attached_ranks().begin(), placement.attached_ranks().end());
  }
  const auto missed = [&](uint32_t rank) { return !served.contains(rank); };
  Placements wanted;
  for (const auto& [address, placement] : all) {
    const bool current = placement.run() == run;
    if (registered_.contains(address)
            ? current || !placement.attached_ranks().empty()
            : current && std::ranges::any_of(placement.attached_ranks(), missed)) {
      wanted[address] = placement;
    }
  }
  return wanted;
}

void Directory::Note(const std::string& key, const Etcd::Entry* entry) {
  const std::vector<std::string> parts = absl::StrSplit(key, '/');
  MutexLock lock(mutex_);
  if (parts.size() == 2 && parts[0] == "daemons") {
    if (!entry || !registered_[parts[1]].ParseFromString(entry->value)) registered_.erase(parts[1]);
  } else if (parts.size() == 3 && parts[0] == "jobs" && CheckName("job", parts[1]).ok()) {
    Placements& placements = jobs_[parts[1]];
    if (!entry || !placements[parts[2]].ParseFromString(entry->value)) placements.erase(parts[2]);
    if (placements.empty()) jobs_.erase(parts[1]);
  }
}

}  // namespace headrace::server
