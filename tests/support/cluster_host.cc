// Preloaded into a daemon, it gives it what a cluster's hosts have. Every file system shows as NFS,
// and the directory server answers no question of groups while the file $SLOW_DIRECTORY exists.

#include <dlfcn.h>
#include <grp.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

extern "C" [[gnu::visibility("default")]] int getgrouplist(const char* user, gid_t group,
                                                           gid_t* groups, int* ngroups) {
  while (access(std::getenv("SLOW_DIRECTORY"), F_OK) == 0) usleep(10'000);
  const auto real = reinterpret_cast<decltype(&getgrouplist)>(dlsym(RTLD_NEXT, __func__));
  return real(user, group, groups, ngroups);
}

extern "C" [[gnu::visibility("default")]] int statfs(const char* file, struct statfs* buf) {
  const auto result = static_cast<int>(syscall(SYS_statfs, file, buf));
  buf->f_type = NFS_SUPER_MAGIC;
  return result;
}
