#include "core/base/text_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/units.h"

namespace headrace {

absl::StatusOr<std::string> ReadAtMost(const std::filesystem::path& path, size_t max_bytes,
                                       absl::string_view remedy) {
  const std::string failure = "cannot read " + path.string();
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return SystemError(failure);
  std::string text;
  std::array<char, 16 * kKiB> piece{};
  while (text.size() <= max_bytes) {
    const ssize_t count = read(file.get(), piece.data(), piece.size());
    if (count < 0) return SystemError(failure);
    if (count == 0) return text;
    text.append(piece.data(), count);
  }
  return InvalidArgument(path.string(), " is larger than ", FormatBytes(max_bytes), "; ", remedy);
}

absl::string_view WithoutBom(absl::string_view text) {
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

absl::string_view TextOf(const Mapping& file) {
  return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

}  // namespace headrace
