#include <glog/logging.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <thread>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "core/base/status.h"
#include "core/base/units.h"
#include "core/base/version.h"
#include "server/features.h"
#include "server/host.h"
#include "server/http/http_server.h"
#include "server/rpc/handover_server.h"
#include "server/rpc/rpc_server.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:7411", "HOST:PORT to serve gRPC on; port 0 picks one.");
ABSL_FLAG(std::string, http_listen, "127.0.0.1:7412",
          "HOST:PORT to serve HTTP on; empty for none.");
ABSL_FLAG(bool, insecure, false,
          "Allow addresses other than loopback. Anyone who can reach them has full access.");
ABSL_FLAG(std::string, state_dir, "",
          "Holds settings and durable channels. Default: ~/.local/state/headrace.");
ABSL_FLAG(std::string, dump_dir, "", "Holds all dumps. Default: dumps in the state folder.");
ABSL_FLAG(std::string, socket_dir, "",
          "Holds the Unix socket for shared memory. Default: sockets in the state folder.");
ABSL_FLAG(std::string, memory_limit, "",
          "Bounds the channels' capacity_bytes together, such as 8GiB. Default: half the memory.");
ABSL_FLAG(int, data_threads, 0, "Threads for push and pop streams. Default: by the core count.");
ABSL_FLAG(absl::Duration, peer_timeout, absl::Seconds(15),
          "A client that has vanished is given up within this time.");
ABSL_FLAG(absl::Duration, stall_timeout, absl::Seconds(30),
          "An upload that makes no progress for this long loses its reservation.");
ABSL_FLAG(absl::Duration, drain_timeout, absl::Seconds(5),
          "On SIGTERM or SIGINT, how long uploads and attached consumers get to finish.");
ABSL_FLAG(bool, stop_with_stdin, false,
          "Also stop when standard input ends, as a parent's pipe does.");

namespace headrace::server {
namespace {

namespace fs = std::filesystem;

constexpr int kDrainPollMs = 20;

Duration DurationOf(const absl::Flag<absl::Duration>& flag) {
  return absl::ToChronoNanoseconds(absl::GetFlag(flag));
}

fs::path FolderOf(const absl::Flag<std::string>& flag, const fs::path& fallback) {
  const std::string given = absl::GetFlag(flag);
  return fs::absolute(given.empty() ? fallback : fs::path(given)).lexically_normal();
}

absl::StatusOr<Address> AddressOf(const absl::Flag<std::string>& flag) {
  const std::string name = absl::StrCat("--", absl::GetFlagReflectionHandle(flag).Name());
  absl::StatusOr<Address> address = Address::Parse(absl::GetFlag(flag));
  if (!address.ok()) return Annotate(address.status(), name);
  if (address->IsLoopback() || absl::GetFlag(FLAGS_insecure)) return address;
  return InvalidArgument(name, "=", address->ToString(),
                         " is not a loopback address. The daemon has no access control, so any "
                         "other needs --insecure");
}

// Null if there is to be none. A second daemon on a host need not name a second port.
absl::StatusOr<std::unique_ptr<HttpServer>> StartHttp(Features& features) {
  const std::string given = absl::GetFlag(FLAGS_http_listen);
  if (given.empty()) return nullptr;
  HEADRACE_ASSIGN_OR_RETURN(const Address address, AddressOf(FLAGS_http_listen));
  auto server = HttpServer::Start(address, features);
  if (server.ok()) {
    LOG(INFO) << "Serving http://" << (*server)->address().ToString();
  } else if (given == absl::GetFlagReflectionHandle(FLAGS_http_listen).DefaultValue()) {
    LOG(WARNING) << "Serving no HTTP: " << server.status().message();
    return nullptr;
  }
  return server;
}

absl::Status CheckFlags() {
  for (const auto* flag : {&FLAGS_peer_timeout, &FLAGS_stall_timeout}) {
    if (absl::GetFlag(*flag) < absl::Milliseconds(100) || absl::GetFlag(*flag) > absl::Hours(24)) {
      return InvalidArgument("--peer_timeout and --stall_timeout must be from 100ms to 24h");
    }
  }
  if (absl::GetFlag(FLAGS_data_threads) < 0 || absl::GetFlag(FLAGS_data_threads) > 256) {
    return InvalidArgument("--data_threads must be from 0 to 256");
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> MemoryLimit() {
  const std::string given = absl::GetFlag(FLAGS_memory_limit);
  if (given.empty()) return UsableMemoryBytes() / 2;
  absl::StatusOr<uint64_t> limit = ParseBytes(given);
  if (!limit.ok()) return Annotate(limit.status(), "--memory_limit");
  return limit;
}

int DataThreads() {
  const int given = absl::GetFlag(FLAGS_data_threads);
  return given > 0 ? given : std::clamp<int>(std::thread::hardware_concurrency() / 4, 1, 8);
}

// Must run before any thread starts, so that all inherit the mask.
Descriptor CatchStopSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A log past ulimit -f is an error like a full disk.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

bool AwaitStop(const Descriptor& signals, bool watch_stdin, int timeout_ms) {
  pollfd watched[] = {{signals.get(), POLLIN}, {watch_stdin ? STDIN_FILENO : -1, POLLIN}};
  if (poll(watched, 2, timeout_ms) <= 0) return false;
  signalfd_siginfo received;
  if (watched[0].revents != 0) return read(signals.get(), &received, sizeof(received)) > 0;
  return read(STDIN_FILENO, &received, sizeof(received)) <= 0;
}

absl::Status Run() {
  HEADRACE_RETURN_IF_ERROR(CheckFlags());
  HEADRACE_ASSIGN_OR_RETURN(const Address listen, AddressOf(FLAGS_listen));
  HEADRACE_ASSIGN_OR_RETURN(const uint64_t memory_limit, MemoryLimit());
  const Descriptor signals = CatchStopSignals();
  TuneProcess();

  const fs::path state_dir = FolderOf(FLAGS_state_dir, DefaultStateDir());
  const fs::path socket_dir = FolderOf(FLAGS_socket_dir, state_dir / "sockets");
  HEADRACE_ASSIGN_OR_RETURN(const Descriptor state_lock, LockFolder(state_dir, "--state_dir"));
  Descriptor socket_lock;
  if (socket_dir / "" != state_dir / "") {
    HEADRACE_ASSIGN_OR_RETURN(socket_lock, LockFolder(socket_dir, "--socket_dir"));
  }
  HEADRACE_ASSIGN_OR_RETURN(
      const auto features,
      Features::Open({.state_dir = state_dir,
                      .dump_dir = FolderOf(FLAGS_dump_dir, state_dir / "dumps"),
                      .memory_limit_bytes = memory_limit,
                      .stall_timeout = DurationOf(FLAGS_stall_timeout)}));
  Registry& registry = *features->channels;
  HEADRACE_ASSIGN_OR_RETURN(
      const auto handover,
      HandoverServer::Start(socket_dir, registry.instance_id(), registry.tickets()));
  HEADRACE_ASSIGN_OR_RETURN(const auto server,
                            RpcServer::Start({.listen = listen,
                                              .data_threads = DataThreads(),
                                              .peer_timeout = DurationOf(FLAGS_peer_timeout),
                                              .state_dir = state_dir,
                                              .socket_path = handover->path()},
                                             *features));
  HEADRACE_ASSIGN_OR_RETURN(const auto http, StartHttp(*features));
  LOG(INFO) << "headraced " << kVersion << " has its state in " << state_dir.string()
            << " and a memory limit of " << FormatBytes(memory_limit);
  std::cout << "listening on " << server->address().ToString() << std::endl;

  while (!AwaitStop(signals, absl::GetFlag(FLAGS_stop_with_stdin), -1)) {
  }
  LOG(INFO) << "Draining; a second signal stops at once";
  registry.BeginDrain();
  const Time drain_start = Clock::now();
  while (!registry.Drained() && Clock::now() - drain_start < DurationOf(FLAGS_drain_timeout) &&
         !AwaitStop(signals, /*watch_stdin=*/false, kDrainPollMs)) {
  }
  registry.Close();
  return absl::OkStatus();
}

}  // namespace

}  // namespace headrace::server

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("the Headrace daemon, which feeds tensors to this host's trainers.");
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](absl::string_view file) {
    return absl::EndsWith(file, "main.cc");
  };
  usage.version_string = [] { return absl::StrCat("headraced ", headrace::kVersion, "\n"); };
  absl::SetFlagsUsageConfig(usage);
  if (const std::vector<char*> rest = absl::ParseCommandLine(argc, argv); rest.size() > 1) {
    std::cerr << "headraced: unexpected argument " << rest[1] << "; see --help\n";
    return 2;
  }
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  const absl::Status status = headrace::server::Run();
  if (!status.ok()) std::cerr << "headraced: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
