#ifndef HEADRACE_SERVER_ACCESS_LOCAL_USERS_H_
#define HEADRACE_SERVER_ACCESS_LOCAL_USERS_H_

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "core/base/clock.h"
#include "core/base/mutex.h"
#include "server/access/group_members.h"
#include "server/base/socket_owners.h"

namespace headrace::server {

inline constexpr Duration kDirectoryPatience = std::chrono::seconds(5);

// The Unix users whom a daemon without tokens serves on loopback: its own, root, the members of a
// group, and those who have reached its Unix socket. Thread-safe.
class LocalUsers {
 public:
  LocalUsers(std::optional<gid_t> group, std::filesystem::path socket_folder);

  // PERMISSION_DENIED, with the way to be let in, unless the connection from `peer` to one of
  // `places` is such a user's. A server that listens beyond loopback cannot tell, and serves all.
  // UNAVAILABLE if the group's members are not known within `patience`; see GroupMembers.
  absl::Status Check(const Address& peer, std::span<const Address> places,
                     Duration patience = kDirectoryPatience);
  // For ten minutes, so that it ends with the right to the socket. A client then knocks again.
  void Welcome(uid_t user, Time now = Clock::now());
  std::optional<bool> Serves(uid_t user, Duration patience = kDirectoryPatience);

  const std::filesystem::path& socket_folder() const { return socket_folder_; }

 private:
  std::optional<GroupMembers> members_;
  const std::filesystem::path socket_folder_;
  // In a user namespace, the id as which all users from outside it show.
  const std::optional<uid_t> strangers_;
  SocketOwners owners_;
  Mutex mutex_;
  std::map<uid_t, Time> welcome_until_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ACCESS_LOCAL_USERS_H_
