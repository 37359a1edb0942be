#include "server/host.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "core/base/status.h"
#include "core/base/units.h"

namespace headrace::server {

namespace fs = std::filesystem;

fs::path DefaultStateDir() {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state && access(state, W_OK) == 0) {
    return fs::path(state) / "headrace";
  }
  if (const char* home = std::getenv("HOME"); home && access(home, W_OK) == 0) {
    return fs::path(home) / ".local/state/headrace";
  }
  return fs::path(P_tmpdir) / absl::StrCat("headrace-", geteuid());
}

absl::StatusOr<Descriptor> LockFolder(const fs::path& folder, absl::string_view flag) {
  const bool existed = access(folder.c_str(), F_OK) == 0;
  HEADRACE_RETURN_IF_ERROR(Annotate(MakeFolder(folder), flag));
  if (!existed) chmod(folder.c_str(), 0750);
  HEADRACE_ASSIGN_OR_RETURN(Descriptor lock, OpenFile(folder, O_RDONLY | O_DIRECTORY));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) return SystemError(absl::StrCat("cannot lock ", folder.string()));
  return FailedPrecondition("the folder ", folder.string(),
                            " is already in use by another headraced. Stop it or choose another ",
                            flag);
}

uint64_t UsableMemoryBytes() {
  uint64_t usable = sysconf(_SC_PHYS_PAGES) * PageSize();
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (uint64_t limit = 0; std::ifstream(path) >> limit) usable = std::min(usable, limit);
  }
  return usable;
}

void TuneProcess() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 32 * kMiB);
}

}  // namespace headrace::server
