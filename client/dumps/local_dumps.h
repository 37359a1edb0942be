#ifndef HEADRACE_CLIENT_DUMPS_LOCAL_DUMPS_H_
#define HEADRACE_CLIENT_DUMPS_LOCAL_DUMPS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/dumps/dump_source.h"

namespace headrace {

// Dumps on this host. A StepDump's folder is its absolute path.
class LocalDumps final : public DumpSource {
 public:
  // The step folders at or under `folder`; perhaps none. INVALID_ARGUMENT if they are of
  // several runs. A folder that was moved out of its run's layout counts as rank 0.
  static absl::StatusOr<std::vector<v1::StepDump>> FindRun(const std::filesystem::path& folder,
                                                           const ProgressCallback& progress);

  absl::StatusOr<v1::DumpIndex> ReadIndex(const v1::StepDump& dump) const override;
  absl::StatusOr<Tensor> ReadTensor(const v1::StepDump& dump,
                                    const std::string& file) const override;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_DUMPS_LOCAL_DUMPS_H_
