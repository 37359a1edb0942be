#include "client/device/device_registry.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {
namespace {

using Halves = std::pair<std::string, std::string>;

// Written only before main() starts.
std::vector<DeviceBackend>& Backends() {
  static auto& backends = *new std::vector<DeviceBackend>{
      {.name = "cpu", .open = [](const DeviceSpec&) -> absl::StatusOr<std::shared_ptr<Device>> {
         return nullptr;
       }}};
  return backends;
}

absl::Status AsBadArgument(const absl::Status& status) { return InvalidArgument(status.message()); }

absl::StatusOr<std::shared_ptr<Device>> Open(absl::string_view text) {
  const Halves head_and_query = absl::StrSplit(text, absl::MaxSplits('?', 1));
  const Halves name_and_index = absl::StrSplit(head_and_query.first, absl::MaxSplits(':', 1));
  const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name_and_index.first));
  std::vector<std::string> names;
  for (const DeviceBackend& backend : Backends()) {
    names.push_back(backend.name);
    if (backend.name != name) continue;
    DeviceSpec spec;
    if (const std::string& index = name_and_index.second;
        !index.empty() && (!absl::SimpleAtoi(index, &spec.index) || spec.index < 0)) {
      return InvalidArgument(Quote(index), " is not a device's index");
    }
    for (const absl::string_view option :
         absl::StrSplit(head_and_query.second, absl::ByAnyChar("&,"), absl::SkipEmpty())) {
      const Halves key_and_value = absl::StrSplit(option, absl::MaxSplits('=', 1));
      if (std::count(backend.options.begin(), backend.options.end(), key_and_value.first) == 0) {
        return AsBadArgument(UnknownName("option", key_and_value.first, backend.options));
      }
      spec.options[key_and_value.first] = key_and_value.second;
    }
    return backend.open(spec);
  }
  return AsBadArgument(UnknownName("back end", name, names));
}

}  // namespace

bool RegisterDeviceBackend(DeviceBackend backend) {
  Backends().push_back(std::move(backend));
  return true;
}

absl::StatusOr<std::shared_ptr<Device>> OpenDevice(absl::string_view text) {
  absl::StatusOr<std::shared_ptr<Device>> device = Open(text);
  if (device.ok()) return device;
  const absl::Status status = Annotate(device.status(), "device " + Quote(text));
  return absl::IsInvalidArgument(status) ? status
                                         : MakeError(Reason::kDeviceError, status.message());
}

absl::StatusOr<std::shared_ptr<Device>> OpenDevice(DeviceLocation location) {
  for (const DeviceBackend& backend : Backends()) {
    if (backend.dlpack_type == location.dlpack_type) {
      return OpenDevice(absl::StrCat(backend.name, ":", location.index));
    }
  }
  return InvalidArgument("no back end reads DLPack device type ", location.dlpack_type,
                         "; copy it to the CPU first");
}

}  // namespace headrace
