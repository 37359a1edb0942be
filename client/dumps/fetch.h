#ifndef HEADRACE_CLIENT_DUMPS_FETCH_H_
#define HEADRACE_CLIENT_DUMPS_FETCH_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/dumps/dump_source.h"
#include "headrace/v1/comparison.pb.h"

namespace headrace {

// Copies step folders to `out`/RUN/rank_R/MODEL/0/STEP. Each file is whole or absent, and a
// folder's index comes last, so it names only files that are there. Fetching again brings a
// folder up to date. NOT_FOUND if the filter selects nothing, and ALREADY_EXISTS if a folder
// holds another dump.
absl::StatusOr<v1::FetchedDumps> FetchDumps(const Client& client, const v1::DumpFilter& filter,
                                            const std::filesystem::path& out,
                                            const ProgressCallback& progress);

}  // namespace headrace

#endif  // HEADRACE_CLIENT_DUMPS_FETCH_H_
