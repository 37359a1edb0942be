#ifndef HEADRACE_SERVER_ACCESS_GROUP_MEMBERS_H_
#define HEADRACE_SERVER_ACCESS_GROUP_MEMBERS_H_

#include <sys/types.h>

#include <memory>
#include <optional>

#include "core/base/clock.h"

namespace headrace::server {

// Who is in a Unix group. The host may ask a directory server, which may hang, so that is left to a
// thread for which nobody waits long. An answer holds for ten seconds. Thread-safe.
class GroupMembers {
 public:
  explicit GroupMembers(gid_t group);
  ~GroupMembers();
  GroupMembers(const GroupMembers&) = delete;
  GroupMembers& operator=(const GroupMembers&) = delete;

  gid_t group() const;
  // Nothing if there is no answer yet, once the question is `patience` old.
  std::optional<bool> Has(uid_t user, Duration patience);

 private:
  struct Shared;

  const std::shared_ptr<Shared> shared_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ACCESS_GROUP_MEMBERS_H_
