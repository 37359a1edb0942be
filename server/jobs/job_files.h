#ifndef HEADRACE_SERVER_JOBS_JOB_FILES_H_
#define HEADRACE_SERVER_JOBS_JOB_FILES_H_

#include <google/protobuf/message.h>

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace headrace::server {

// One folder for each job, which holds versioned messages. Job names must be valid.
// Each file has one writer at a time.
class JobFiles {
 public:
  explicit JobFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Leaves `message` empty if there is no such file.
  absl::Status Read(const std::string& job, const char* name,
                    google::protobuf::Message& message) const;
  // Sets the message's format version. It survives a kill of the daemon.
  absl::Status Write(const std::string& job, const char* name,
                     google::protobuf::Message& message) const;

  std::vector<std::string> FilesOf(const std::string& job) const;
  absl::Status RemoveFile(const std::string& job, const std::string& name) const;

  bool Has(const std::string& job) const;
  std::vector<std::string> Names() const;
  absl::Status Remove(const std::string& job) const;

 private:
  const std::filesystem::path folder_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_JOBS_JOB_FILES_H_
