#ifndef HEADRACE_CLIENT_BISECT_CANDIDATES_H_
#define HEADRACE_CLIENT_BISECT_CANDIDATES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/v1/pass.pb.h"

namespace headrace {

// The names of the listed passes that are on and that `patterns` select, in the list's order. A
// pattern is a glob on the name or the CANN name, or a section's word, in any letter case. With a
// leading "!" it excludes, wherever it stands. It is an error if a pattern matches no pass, or if
// no candidate is left.
absl::StatusOr<std::vector<std::string>> SelectCandidates(const v1::ListPassesResponse& listed,
                                                          const std::vector<std::string>& patterns);

}  // namespace headrace

#endif  // HEADRACE_CLIENT_BISECT_CANDIDATES_H_
