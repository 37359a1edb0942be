#include "server/etcd/local_copy.h"

#include <glog/logging.h>

#include "absl/strings/numbers.h"
#include "core/base/status.h"

namespace headrace::server {
namespace {

constexpr const char* kSchema[] = {R"sql(
    CREATE TABLE source (prefix BLOB NOT NULL, cluster BLOB NOT NULL, revision INTEGER NOT NULL);
    CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL, changed INTEGER NOT NULL))sql"};

}  // namespace

absl::StatusOr<std::unique_ptr<LocalCopy>> LocalCopy::Open(const std::filesystem::path& path,
                                                           std::string prefix, Listing& listing) {
  auto database = Database::Open(path, kSchema);
  absl::Status status = database.status();
  if (status.ok()) {
    std::unique_ptr<LocalCopy> self(new LocalCopy(*std::move(database), std::move(prefix)));
    status = self->Load(listing);
    if (status.ok()) return self;
  }
  return FailedPrecondition(status.message(),
                            "; the file is a copy of what etcd has, and can be deleted");
}

absl::Status LocalCopy::Load(Listing& listing) {
  // No change waits for the disk.
  HEADRACE_RETURN_IF_ERROR(database_->Run("PRAGMA synchronous = NORMAL").status());
  HEADRACE_ASSIGN_OR_RETURN(
      const auto source,
      database_->Run("SELECT cluster, revision FROM source WHERE prefix = ?", {prefix_}));
  if (source.empty()) return absl::OkStatus();
  in_step_ = absl::SimpleAtoi(source[0][0], &listing.cluster) &&
             absl::SimpleAtoi(source[0][1], &listing.revision);
  HEADRACE_ASSIGN_OR_RETURN(auto rows, database_->Run("SELECT key, value, changed FROM entries"));
  for (Database::Row& row : rows) {
    Etcd::Entry& entry = listing.entries[row[0]];
    entry.value = std::move(row[1]);
    in_step_ &= absl::SimpleAtoi(row[2], &entry.changed);
  }
  return in_step_ ? absl::OkStatus()
                  : absl::DataLossError(database_->path().string() + " is damaged");
}

void LocalCopy::Save(const Listing& listing, const std::vector<Listing::Change>& changes) {
  const absl::Status saved = database_->Transact([&] {
    if (in_step_) {
      for (const Listing::Change& change : changes)
        HEADRACE_RETURN_IF_ERROR(Write(change.key, listing.Find(change.key)));
    } else {
      HEADRACE_RETURN_IF_ERROR(database_->Run("DELETE FROM entries").status());
      for (const auto& each : listing.entries)
        HEADRACE_RETURN_IF_ERROR(Write(each.first, &each.second));
    }
    HEADRACE_RETURN_IF_ERROR(database_->Run("DELETE FROM source").status());
    return database_
        ->Run("INSERT INTO source VALUES (?, ?, ?)",
              {prefix_, absl::StrCat(listing.cluster), static_cast<uint64_t>(listing.revision)})
        .status();
  });
  LOG_IF(ERROR, !saved.ok() && !failing_)
      << "The local copy of etcd is falling behind: " << saved.message();
  in_step_ = saved.ok();
  failing_ = !saved.ok();
}

absl::Status LocalCopy::Write(const std::string& key, const Etcd::Entry* entry) {
  if (entry == nullptr) return database_->Run("DELETE FROM entries WHERE key = ?", {key}).status();
  return database_
      ->Run("REPLACE INTO entries VALUES (?, ?, ?)",
            {key, entry->value, static_cast<uint64_t>(entry->changed)})
      .status();
}

}  // namespace headrace::server
