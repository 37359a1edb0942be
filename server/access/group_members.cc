#include "server/access/group_members.h"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <climits>
#include <map>
#include <thread>
#include <vector>

#include "core/base/mutex.h"

namespace headrace::server {
namespace {

constexpr size_t kMaxAnswers = 65536;
constexpr Duration kAnswerLifetime = std::chrono::seconds(10);

bool IsInGroup(uid_t user, gid_t group) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(1 << 16);
  getpwuid_r(user, &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) return false;
  int count = NGROUPS_MAX;
  std::vector<gid_t> groups(count);
  return getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) >= 0 &&
         std::count(groups.begin(), groups.begin() + count, group) > 0;
}

}  // namespace

struct GroupMembers::Shared {
  struct Answer {
    bool member = false;
    Time expiry;
  };

  void Serve() {
    MutexLock lock(mutex);
    while (!stopping) {
      if (asked.empty()) {
        changed.WaitUntil(mutex, kNever);
        continue;
      }
      const uid_t user =
          std::ranges::min_element(asked, {}, [](const auto& each) { return each.second; })->first;
      bool member = false;
      {
        MutexUnlock unlock(mutex);
        member = IsInGroup(user, group);
      }
      if (answers.size() >= kMaxAnswers) answers.clear();
      answers[user] = {member, Clock::now() + kAnswerLifetime};
      asked.erase(user);
      changed.NotifyAll();
    }
  }

  const gid_t group;
  Mutex mutex;
  CondVar changed;
  // Since when each has waited.
  std::map<uid_t, Time> asked ABSL_GUARDED_BY(mutex);
  std::map<uid_t, Answer> answers ABSL_GUARDED_BY(mutex);
  bool stopping ABSL_GUARDED_BY(mutex) = false;
};

GroupMembers::GroupMembers(gid_t group) : shared_(std::make_shared<Shared>(group)) {
  std::thread(&Shared::Serve, shared_).detach();
}

GroupMembers::~GroupMembers() {
  MutexLock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.NotifyAll();
}

gid_t GroupMembers::group() const { return shared_->group; }

std::optional<bool> GroupMembers::Has(uid_t user, Duration patience) {
  Shared& shared = *shared_;
  MutexLock lock(shared.mutex);
  while (true) {
    const Time now = Clock::now();
    const auto known = shared.answers.find(user);
    if (known != shared.answers.end() && now < known->second.expiry) return known->second.member;
    if (shared.asked.size() >= kMaxAnswers) return std::nullopt;
    const auto [question, is_new] = shared.asked.try_emplace(user, now);
    if (is_new) shared.changed.NotifyAll();
    const Time deadline = question->second + patience;
    if (now >= deadline) return std::nullopt;
    shared.changed.WaitUntil(shared.mutex, deadline);
  }
}

}  // namespace headrace::server
