#include "client/stream/shared_arena.h"

#include <cstdlib>

#include "core/base/status.h"
#include "core/shm/handover.h"

namespace headrace {
namespace {

absl::StatusOr<HandoverPacket> Present(const std::filesystem::path& folder,
                                       absl::string_view ticket) {
  HEADRACE_ASSIGN_OR_RETURN(const Descriptor socket, ConnectForHandover(folder));
  HEADRACE_RETURN_IF_ERROR(SendPacket(socket.get(), ticket, /*descriptor=*/-1));
  return ReceivePacket(socket.get());
}

}  // namespace

absl::StatusOr<std::filesystem::path> FindSocketFolder(const v1::GetStatusResponse& daemon) {
  std::vector<std::filesystem::path> folders = {
      std::filesystem::path(daemon.socket_path()).parent_path()};
  if (const char* mounted = std::getenv("HEADRACE_SOCKET_DIR")) folders.emplace_back(mounted);
  std::string cause;
  for (const std::filesystem::path& folder : folders) {
    const absl::StatusOr<HandoverPacket> answer = Present(folder, "hello");
    if (answer.ok() && answer->text == daemon.instance_id()) return folder;
    cause = answer.ok() ? "another daemon listens in " + folder.string()
                        : std::string(answer.status().message());
  }
  return FailedPrecondition(
      "shared memory needs the daemon's Unix socket, which cannot be reached (", cause,
      "). Share its folder, name the mount in HEADRACE_SOCKET_DIR, or use the grpc transport");
}

absl::StatusOr<Descriptor> FetchArena(const std::filesystem::path& socket_folder,
                                      const v1::ArenaOffer& offer) {
  absl::StatusOr<HandoverPacket> answer = Present(socket_folder, offer.ticket());
  if (absl::IsResourceExhausted(answer.status())) return answer.status();
  if (answer.ok() && answer->descriptor.valid()) return std::move(answer->descriptor);
  return absl::UnavailableError("the daemon did not hand over the channel's arena");
}

}  // namespace headrace
