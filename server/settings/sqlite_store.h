#ifndef HEADRACE_SERVER_SETTINGS_SQLITE_STORE_H_
#define HEADRACE_SERVER_SETTINGS_SQLITE_STORE_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "server/settings/store.h"

namespace headrace::server {

// In the state folder.
inline constexpr char kSqliteStoreFile[] = "settings.db";

// The store of one daemon alone. It creates the file if there is none.
absl::StatusOr<std::unique_ptr<SettingsStore>> OpenSqliteStore(const std::filesystem::path& path);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_SETTINGS_SQLITE_STORE_H_
