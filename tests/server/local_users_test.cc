#include "server/access/local_users.h"

#include <gtest/gtest.h>
#include <unistd.h>

namespace headrace::server {
namespace {

TEST(LocalUsers, AWelcomeLastsTenMinutes) {
  LocalUsers users(std::nullopt, "sockets");
  const uid_t other = geteuid() + 1;
  EXPECT_EQ(users.Serves(other), false);
  users.Welcome(other, Clock::now() - std::chrono::minutes(11));
  EXPECT_EQ(users.Serves(other), false);
  users.Welcome(other, Clock::now() - std::chrono::minutes(9));
  EXPECT_EQ(users.Serves(other), true);
}

}  // namespace
}  // namespace headrace::server
