#include "server/jobs/job_files.h"

#include "core/base/file.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "server/settings/settings.h"

namespace headrace::server {
namespace {

constexpr uint32_t kFormatVersion = 1;

const google::protobuf::FieldDescriptor* VersionField(const google::protobuf::Message& message) {
  return message.GetDescriptor()->FindFieldByName("format_version");
}

}  // namespace

absl::Status JobFiles::Read(const std::string& job, const char* name,
                            google::protobuf::Message& message) const {
  const std::filesystem::path path = folder_ / job / name;
  const absl::StatusOr<std::string> bytes = ReadWholeFile(path);
  // A power cut can leave an empty file.
  if (absl::IsNotFound(bytes.status()) || (bytes.ok() && bytes->empty())) return absl::OkStatus();
  if (!bytes.ok()) return bytes.status();
  if (message.ParseFromString(*bytes) &&
      message.GetReflection()->GetUInt32(message, VersionField(message)) == kFormatVersion) {
    return absl::OkStatus();
  }
  return absl::DataLossError(absl::StrCat(
      path.string(), " is damaged or is from a later release; headrace job delete removes it"));
}

absl::Status JobFiles::Write(const std::string& job, const char* name,
                             google::protobuf::Message& message) const {
  if (!Has(job) && Names().size() >= kMaxJobs) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the daemon keeps at most ", kMaxJobs, " jobs; remove some with headrace job delete"));
  }
  message.GetReflection()->SetUInt32(&message, VersionField(message), kFormatVersion);
  HEADRACE_RETURN_IF_ERROR(MakeFolder(folder_ / job));
  return WriteWholeFile(folder_ / job / name, message.SerializeAsString());
}

std::vector<std::string> JobFiles::FilesOf(const std::string& job) const {
  std::vector<std::string> names;
  for (const auto& entry : ListFolder(folder_ / job)) names.push_back(entry.path().filename());
  return names;
}

absl::Status JobFiles::RemoveFile(const std::string& job, const std::string& name) const {
  return RemoveFolder(folder_ / job / name);
}

bool JobFiles::Has(const std::string& job) const {
  std::error_code error;
  return std::filesystem::is_directory(folder_ / job, error);
}

std::vector<std::string> JobFiles::Names() const {
  std::vector<std::string> names;
  for (const auto& entry : ListFolder(folder_)) {
    if (std::string name = entry.path().filename(); CheckName("job", name).ok()) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

absl::Status JobFiles::Remove(const std::string& job) const { return RemoveFolder(folder_ / job); }

}  // namespace headrace::server
