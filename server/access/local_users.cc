#include "server/access/local_users.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/str_cat.h"

namespace headrace::server {
namespace {

constexpr size_t kMaxUsers = 65536;
constexpr Duration kWelcomeLifetime = std::chrono::minutes(10);

std::optional<uid_t> IdOfStrangers() {
  uint64_t inside = 0, outside = 0, count = UINT32_MAX;
  std::ifstream("/proc/self/uid_map") >> inside >> outside >> count;
  if (count == UINT32_MAX) return std::nullopt;
  uid_t overflow = 65534;
  std::ifstream("/proc/sys/kernel/overflowuid") >> overflow;
  return overflow;
}

}  // namespace

LocalUsers::LocalUsers(std::optional<gid_t> group, std::filesystem::path socket_folder)
    : socket_folder_(std::move(socket_folder)), strangers_(IdOfStrangers()) {
  if (group) members_.emplace(*group);
}

absl::Status LocalUsers::Check(const Address& peer, std::span<const Address> places,
                               Duration patience) {
  if (!std::ranges::all_of(places, &Address::IsLoopback)) return absl::OkStatus();
  absl::StatusOr<uid_t> user;
  for (const Address& place : places) {
    if (!user.ok()) user = owners_.Find(peer, place);
  }
  if (!user.ok()) {
    return absl::PermissionDeniedError(absl::StrCat(
        "this daemon cannot tell which Unix user is calling, as ", user.status().message(),
        ". Start it with --tokens_file, or with --local_users=all"));
  }
  const std::optional<bool> served = Serves(*user, patience);
  if (!served) {
    return absl::UnavailableError(
        absl::StrCat("this host's directory of users has not said whether user ", *user,
                     " is in group ", members_->group()));
  }
  if (*served) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "this daemon serves user ", geteuid(),
      members_ ? absl::StrCat(", group ", members_->group()) : "",
      " and root, and the caller is user ", *user, ". To be let in, ",
      members_ ? "join that group, or have its owner use"
               : "have its owner use --group with a group of yours,",
      " --tokens_file or --local_users=all. Or start a daemon of your own on another --listen"));
}

void LocalUsers::Welcome(uid_t user, Time now) {
  MutexLock lock(mutex_);
  if (welcome_until_.size() >= kMaxUsers) welcome_until_.clear();
  welcome_until_[user] = now + kWelcomeLifetime;
}

std::optional<bool> LocalUsers::Serves(uid_t user, Duration patience) {
  if (user == strangers_) return false;
  if (user == 0 || user == geteuid()) return true;
  {
    MutexLock lock(mutex_);
    const auto welcome = welcome_until_.find(user);
    if (welcome != welcome_until_.end() && Clock::now() < welcome->second) return true;
  }
  return members_ ? members_->Has(user, patience) : false;
}

}  // namespace headrace::server
