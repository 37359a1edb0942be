#include "server/fleet/directory.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/wire/timestamp.h"

namespace headrace::server {
namespace {

constexpr char kPrefix[] = "fleet/";

absl::Time TimeOf(const Placement& placement) { return FromTimestamp(placement.run_time()); }

bool HasBeenTakenOver(const Placement& old, const Placements& all) {
  std::set<uint32_t> left(old.attached_ranks().begin(), old.attached_ranks().end());
  for (const auto& [address, placement] : all) {
    if (TimeOf(placement) <= TimeOf(old)) continue;
    for (const uint32_t rank : placement.ranks()) left.erase(rank);
  }
  return left.empty();
}

}  // namespace

std::string DaemonKey(const std::string& address) {
  return absl::StrCat(kPrefix, "daemons/", address);
}

std::string PlacementKey(const std::string& job, const std::string& address) {
  return absl::StrCat(kPrefix, "jobs/", job, "/", address);
}

std::string RunClaimKey(const std::string& job) { return absl::StrCat(kPrefix, "runs/", job); }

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

bool Directory::IsRegistered(const std::string& address) const {
  MutexLock lock(mutex_);
  return registered_.contains(address);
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

std::string Directory::LatestRun(const std::string& job) const {
  const Placements all = PlacementsOf(job);
  const auto latest = std::ranges::max_element(all, {}, [&](const auto& entry) {
    return std::pair(!entry.second.attached_ranks().empty() && IsRegistered(entry.first),
                     TimeOf(entry.second));
  });
  return latest == all.end() ? "" : latest->second.run();
}

Audience Directory::WithRanksOf(const std::string& job) const {
  const Placements all = PlacementsOf(job);
  const std::string run = LatestRun(job);
  Audience audience;
  std::set<std::string> lapsed;
  uint32_t attached = 0;
  uint32_t world_size = 0;
  for (const auto& [address, placement] : all) {
    const bool registered = IsRegistered(address);
    const bool current = placement.run() == run;
    if (!placement.attached_ranks().empty() &&
        (registered || (current && !HasBeenTakenOver(placement, all)))) {
      audience.needed.insert(address);
      attached += placement.attached_ranks_size();
      world_size = std::max(world_size, placement.world_size());
    } else {
      (registered ? audience.possible : lapsed).insert(address);
    }
  }
  // One that is cut off from etcd cannot say that it has ranks again. Most are dead, though, and
  // would cost a timeout.
  if (attached < world_size) audience.possible.merge(lapsed);
  return audience;
}

// Dumps outlast their job's deletion, and so its placements.
Audience Directory::WithFilesOf(const std::string& job) const {
  Audience audience;
  for (const auto& entry : PlacementsOf(job)) audience.needed.insert(entry.first);
  for (const auto& entry : Registered()) {
    if (!audience.needed.contains(entry.first)) audience.possible.insert(entry.first);
  }
  return audience;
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
