#include "client/bisect/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "core/base/clock.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {
namespace {

constexpr auto kWaitInterval = std::chrono::milliseconds(10);
constexpr auto kGracePeriod = std::chrono::seconds(5);

std::vector<std::string> EnvironmentWith(std::map<std::string, std::string> variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> inherited =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    variables.insert(inherited);
  }
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(absl::StrCat(name, "=", value));
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

absl::StatusOr<pid_t> Spawn(ProcessOptions& options) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (options.stdout_to_stderr) {
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  // A mere background group would be stopped in silence if it touched the terminal.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::vector<std::string> environment = EnvironmentWith(options.variables);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, options.arguments.front().c_str(), &files, &attributes,
                                 Pointers(options.arguments).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  errno = error;
  return FailedPrecondition(
      SystemError(absl::StrCat("cannot start ", Quote(options.arguments.front()))).message(),
      "; name a program after --, and for a shell's command line write -- sh -c '...'");
}

void EndGroup(pid_t group) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    const Time deadline = Clock::now() + kGracePeriod;
    kill(-group, signal);
    while (Clock::now() < deadline) {
      if (waitpid(-group, nullptr, WNOHANG) > 0) continue;
      if (kill(-group, 0) != 0) return;
      std::this_thread::sleep_for(kWaitInterval);
    }
  }
}

}  // namespace

absl::StatusOr<std::optional<int>> RunProcess(ProcessOptions options,
                                              absl::FunctionRef<bool()> cancelled) {
  // A container's first process may reap nothing, and zombies would keep the group alive.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Time start = Clock::now();
  HEADRACE_ASSIGN_OR_RETURN(const pid_t pid, Spawn(options));
  const absl::Cleanup end_group = [pid] { EndGroup(pid); };
  while (!cancelled()) {
    int status = 0;
    const pid_t ended = waitpid(pid, &status, WNOHANG);
    if (ended < 0) return SystemError("cannot wait for the command");
    if (ended == pid) return std::optional<int>(status);
    if (absl::FromChrono(Clock::now() - start) >= options.timeout) return std::optional<int>();
    std::this_thread::sleep_for(kWaitInterval);
  }
  return absl::CancelledError("interrupted");
}

}  // namespace headrace
