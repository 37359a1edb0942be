#include "core/base/units.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {

std::string FormatBytes(uint64_t bytes) {
  if (bytes < kKiB) return absl::StrCat(bytes, " B");
  auto value = static_cast<double>(bytes) / kKiB;
  const char* prefix = "KMGTPE";
  for (; value >= kKiB; value /= kKiB) ++prefix;
  const std::string number = absl::StrFormat("%.1f", value);
  return absl::StrFormat("%s %ciB", absl::StripSuffix(number, ".0"), *prefix);
}

std::string FormatExactBytes(uint64_t bytes) {
  if (bytes < kKiB) return absl::StrCat(bytes, " bytes");
  return absl::StrCat(FormatBytes(bytes), " (", bytes, " bytes)");
}

absl::StatusOr<uint64_t> ParseBytes(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  absl::string_view number = lower;
  const bool binary = absl::ConsumeSuffix(&number, "ib") || !absl::ConsumeSuffix(&number, "b");
  const size_t prefix =
      number.empty() ? std::string::npos : absl::string_view("kmgt").find(number.back());
  double scale = 1;
  if (prefix != std::string::npos) {
    number.remove_suffix(1);
    scale = std::pow(binary ? 1024 : 1000, prefix + 1);
  }
  double value = 0;
  if (!absl::SimpleAtod(number, &value) || !(value >= 0 && value * scale < 0x1p63)) {
    return InvalidArgument(Quote(text), " is not a size; write it as 4096, 256MiB or 1.5GB");
  }
  return static_cast<uint64_t>(value * scale);
}

}  // namespace headrace
