#ifndef HEADRACE_TESTS_SUPPORT_MATCHERS_H_
#define HEADRACE_TESTS_SUPPORT_MATCHERS_H_

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/names.h"

namespace headrace {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

#define ASSERT_OK(expression) ASSERT_EQ(::headrace::StatusOf(expression), absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(::headrace::StatusOf(expression), absl::OkStatus())
#define EXPECT_ERROR(expression, text) \
  EXPECT_THAT(::headrace::StatusOf(expression).ToString(), ::testing::HasSubstr(text))

// A path that does not exist yet, in the test's scratch folder.
inline std::filesystem::path ScratchPath() {
  return std::filesystem::path(::testing::TempDir()) / RandomHex(8);
}

}  // namespace headrace

#endif  // HEADRACE_TESTS_SUPPORT_MATCHERS_H_
