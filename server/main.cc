#include <glog/logging.h>
#include <sys/stat.h>

#include <algorithm>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/time/time.h"
#include "core/base/process.h"
#include "core/base/status.h"
#include "core/base/units.h"
#include "core/base/version.h"
#include "core/rpc/grpc_setup.h"
#include "server/access/local_users.h"
#include "server/api/api.h"
#include "server/api/features.h"
#include "server/base/headroom.h"
#include "server/base/host.h"
#include "server/base/signals.h"
#include "server/flags/analysis_flags.h"
#include "server/flags/daemon_flags.h"
#include "server/flags/fleet_flags.h"
#include "server/flags/store_flags.h"
#include "server/flags/usage.h"
#include "server/http/http_server.h"
#include "server/metrics/metrics.h"
#include "server/proposals/advisor/analysis_child.h"
#include "server/rpc/handover_server.h"
#include "server/rpc/rpc_server.h"

namespace headrace::server {
namespace {

namespace fs = std::filesystem;

constexpr int kDrainPollMs = 20;

// Null if there is to be none. A second daemon on a host need not name a second port.
absl::StatusOr<std::unique_ptr<HttpServer>> StartHttp(const DaemonFlags& flags,
                                                      const Certificates* certificates,
                                                      const Api& api, const Tokens& tokens,
                                                      LocalUsers* local_users, Metrics& metrics) {
  if (!flags.http_listen) return nullptr;
  auto server = HttpServer::Start({*flags.http_listen, certificates, flags.http_hosts, local_users},
                                  api, tokens, metrics);
  if (server.ok()) {
    LOG(INFO) << "Serving " << (certificates ? "https://" : "http://")
              << (*server)->address().ToString();
  } else if (!flags.http_listen_given) {
    LOG(WARNING) << "Serving no HTTP: " << server.status().message();
    return nullptr;
  }
  return server;
}

// A quarter of the descriptors is kept for files and arenas. One address, which gets half of the
// connections, can still be told why its stream is refused.
int MaxConnections(const DaemonFlags& flags) {
  const int that_fit = 2 * (StreamsThatFit(flags.memory_limit_bytes) + 64);
  return static_cast<int>(
      std::min<uint64_t>(std::min(flags.max_connections, that_fit), DescriptorLimit() / 4 * 3));
}

void LogReload(const char* what, const absl::Status& status) {
  LOG_IF(INFO, status.ok()) << "Reloaded the " << what;
  LOG_IF(ERROR, !status.ok()) << "The " << what << " stay as they were: " << status.message();
}

void ServeUntilStopped(const DaemonFlags& flags, const Signals& signals, Tokens& tokens,
                       Certificates* certificates) {
  while (true) {
    const Signals::Event event = signals.Await(flags.stop_with_stdin, -1);
    if (event == Signals::Event::kStop) return;
    if (event != Signals::Event::kReload) continue;
    if (certificates != nullptr) LogReload("certificates", certificates->Load());
    if (tokens.required()) LogReload("tokens", tokens.Load());
  }
}

void Drain(const DaemonFlags& flags, const Signals& signals, Registry& registry) {
  LOG(INFO) << "Draining; a second signal stops at once";
  registry.BeginDrain();
  const Time start = Clock::now();
  while (!registry.Drained() && Clock::now() - start < flags.drain_timeout &&
         signals.Await(/*watch_stdin=*/false, kDrainPollMs) != Signals::Event::kStop) {
  }
  registry.Close();
}

absl::Status Run() {
  HEADRACE_ASSIGN_OR_RETURN(const DaemonFlags flags, DaemonFlags::Read());
  HEADRACE_ASSIGN_OR_RETURN(const Advisor::Options analysis,
                            AnalysisOptionsOf(flags.memory_limit_bytes));
  const Signals signals;
  TuneProcess();
  LimitHeaps(flags.data_threads);
  Tokens tokens(flags.tokens_file);
  const std::unique_ptr<Certificates> certificates =
      flags.tls ? std::make_unique<Certificates>(*flags.tls) : nullptr;
  HEADRACE_RETURN_IF_ERROR(Annotate(tokens.Load(), "--tokens_file"));
  if (certificates != nullptr) HEADRACE_RETURN_IF_ERROR(Annotate(certificates->Load(), "TLS"));

  HEADRACE_ASSIGN_OR_RETURN(const Descriptor state_lock,
                            LockFolder(flags.state_dir, "--state_dir"));
  Descriptor socket_lock;
  if (flags.socket_dir / "" != flags.state_dir / "") {
    HEADRACE_ASSIGN_OR_RETURN(socket_lock, LockFolder(flags.socket_dir, "--socket_dir"));
  }
  HEADRACE_RETURN_IF_ERROR(CloseFolders(flags.state_dir, flags.socket_dir, flags.group));
  umask(S_IRWXG | S_IRWXO);  // For dumps too, wherever they are.
  std::error_code missing;
  const fs::perms mode = fs::status(flags.dump_dir, missing).permissions();
  LOG_IF(WARNING,
         !missing && flags.dump_dir_given && (mode & fs::perms::others_all) != fs::perms::none)
      << flags.dump_dir.string()
      << " is open to all users. New dumps in it are not, but their jobs' "
      << "names show, and so may older dumps. Close it with chmod o=";
  std::unique_ptr<LocalUsers> local_users;
  if (!tokens.required() && !(certificates && certificates->checks_clients()) &&
      !flags.serves_all_local_users)
    local_users = std::make_unique<LocalUsers>(flags.group, flags.socket_dir);
  HEADRACE_ASSIGN_OR_RETURN(
      auto listener, Listener::Bind(flags.listen, MaxConnections(flags), flags.peer_timeout));
  HEADRACE_ASSIGN_OR_RETURN(const std::unique_ptr<Etcd> etcd, ConnectToEtcd(flags.insecure));
  if (etcd && !etcd->IsLocal() && tokens.required() && !certificates && !flags.insecure)
    return InvalidArgument(
        "a fleet passes tokens between hosts, so it needs TLS, or else --insecure");
  HEADRACE_ASSIGN_OR_RETURN(auto store, OpenStore(etcd.get(), flags.state_dir));
  std::unique_ptr<Directory> directory;
  Jobs::Elsewhere jobs_elsewhere;
  if (etcd != nullptr) {
    HEADRACE_ASSIGN_OR_RETURN(directory, Directory::Open(*etcd, flags.state_dir / "etcd-fleet.db"));
    jobs_elsewhere = std::bind_front(&Directory::JobNames, directory.get());
  }
  HEADRACE_ASSIGN_OR_RETURN(const auto features,
                            Features::Open({.state_dir = flags.state_dir,
                                            .dump_dir = flags.dump_dir,
                                            .memory_limit_bytes = flags.memory_limit_bytes,
                                            .stall_timeout = flags.stall_timeout,
                                            .abandon_after = flags.abandon_after,
                                            .analysis = analysis,
                                            .jobs_elsewhere = jobs_elsewhere},
                                           std::move(store)));
  Registry& registry = *features->channels;
  HEADRACE_ASSIGN_OR_RETURN(const auto links,
                            Links::Start(flags.data_threads, registry.headroom()));
  HEADRACE_ASSIGN_OR_RETURN(const auto handover,
                            HandoverServer::Start(flags.socket_dir, registry.instance_id(),
                                                  registry.tickets(), *links, local_users.get()));
  HEADRACE_RETURN_IF_ERROR(MakePrivate(handover->path(), flags.group));
  Metrics metrics(*features, certificates.get());
  HEADRACE_ASSIGN_OR_RETURN(
      const auto fleet, JoinFleet(etcd.get(), directory.get(), *features->jobs, listener->address(),
                                  certificates.get()));
  if (fleet) features->sentry->SetElsewhere(std::bind_front(&Fleet::HealthElsewhere, fleet.get()));
  const absl::Cleanup leave_fleet = [&] { features->sentry->SetElsewhere(nullptr); };
  const Api api = {*features, flags.state_dir, handover->path(), fleet.get()};
  HEADRACE_ASSIGN_OR_RETURN(
      const auto server,
      RpcServer::Start(
          std::move(listener),
          {.certificates = certificates.get(),
           .local_users = local_users.get(),
           .data_threads = flags.data_threads,
           .peer_timeout = flags.peer_timeout,
           .stall_timeout = flags.stall_timeout,
           .max_streams = std::min(flags.max_streams, StreamsThatFit(flags.memory_limit_bytes)),
           .observer = std::bind_front(&Metrics::ObserveCall, &metrics)},
          api, tokens, *links));
  HEADRACE_ASSIGN_OR_RETURN(const auto http, StartHttp(flags, certificates.get(), api, tokens,
                                                       local_users.get(), metrics));
  LOG(INFO) << "headraced " << kVersion << " has its state in " << flags.state_dir.string()
            << " and a memory limit of " << FormatBytes(flags.memory_limit_bytes);
  std::cout << "listening on " << server->address().ToString() << std::endl;

  ServeUntilStopped(flags, signals, tokens, certificates.get());
  Drain(flags, signals, registry);
  if (fleet != nullptr) fleet->Leave();
  return absl::OkStatus();
}

}  // namespace

}  // namespace headrace::server

int main(int argc, char** argv) {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  if (words.size() == 1 && words[0] == headrace::server::kAnalysisChildArgument)
    return headrace::server::RunAnalysisChild();
  // Abseil's own help lists flags by their source files, and does not know -h.
  if (std::ranges::any_of(words, [](std::string_view word) {
        return word == "-h" || word == "--help" || word == "-help";
      })) {
    std::cout << headrace::server::Usage();
    return 0;
  }
  absl::SetProgramUsageMessage("the Headrace daemon; see --help");
  absl::FlagsUsageConfig usage;
  usage.version_string = [] { return absl::StrCat("headraced ", headrace::kVersion, "\n"); };
  absl::SetFlagsUsageConfig(usage);
  if (const std::vector<char*> rest = absl::ParseCommandLine(argc, argv); rest.size() > 1) {
    std::cerr << "headraced: unexpected argument " << rest[1] << "; see --help\n";
    return 2;
  }
  headrace::RouteLibraryLogs();
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  const absl::Status status = headrace::server::Run();
  if (!status.ok()) std::cerr << "headraced: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
