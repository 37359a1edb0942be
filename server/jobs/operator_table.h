#ifndef HEADRACE_SERVER_JOBS_OPERATOR_TABLE_H_
#define HEADRACE_SERVER_JOBS_OPERATOR_TABLE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "core/operator/operator.h"
#include "headrace/v1/job.pb.h"
#include "server/jobs/job_files.h"
#include "server/jobs/stored.pb.h"

namespace headrace::server {

// Every job's operators, with ids that outlast the daemon. Thread-safe.
class OperatorTable {
 public:
  explicit OperatorTable(const JobFiles& files) : files_(files) {}

  // Registers all of them or none. The results are in order, and have no definitions.
  absl::StatusOr<std::vector<v1::RegisteredOperator>> Register(
      const std::string& job, const google::protobuf::RepeatedPtrField<v1::Operator>& operators);

  absl::StatusOr<v1::ListOperatorsResponse> List(const v1::ListOperatorsRequest& request);

  // Call after the job's files have been removed.
  void Forget(const std::string& job);

 private:
  struct Loaded {
    stored::Operators stored;
    absl::flat_hash_map<Operator, int> positions;
  };

  absl::StatusOr<Loaded*> Load(const std::string& job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Save(const std::string& job, Loaded& loaded) const;

  const JobFiles& files_;
  Mutex mutex_;
  std::map<std::string, Loaded> cache_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_JOBS_OPERATOR_TABLE_H_
