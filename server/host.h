#ifndef HEADRACE_SERVER_HOST_H_
#define HEADRACE_SERVER_HOST_H_

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/file.h"

// What the daemon needs from the machine that it runs on.

namespace headrace::server {

// A folder that the current user can write: the XDG state folder, or one in the
// temporary folder for a user with no home.
std::filesystem::path DefaultStateDir();

// Creates a private folder if it is missing, and locks it for as long as the
// descriptor is open. `flag` is what the error tells the user to change.
absl::StatusOr<Descriptor> LockFolder(const std::filesystem::path& folder, absl::string_view flag);

// The machine's memory, or the container's limit if that is lower.
uint64_t UsableMemoryBytes();

// Raises the descriptor limit, and keeps malloc from returning gRPC's buffers to
// the kernel after every message.
void TuneProcess();

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_HOST_H_
