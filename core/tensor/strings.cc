#include "core/tensor/strings.h"

#include <algorithm>
#include <cstring>

#include "core/base/status.h"

namespace headrace {
namespace {

// Reads each length once: the data may be in memory that a peer can still write.
template <typename Visitor>
absl::Status ForEachString(ShapeView shape, std::span<const std::byte> data, Visitor visit) {
  HEADRACE_RETURN_IF_ERROR(CheckSize(DType::kBytes, shape, data.size()));
  const uint64_t count = *CountElements(shape);
  std::span<const std::byte> text = data.subspan(count * sizeof(uint64_t));
  for (uint64_t i = 0; i < count; ++i) {
    uint64_t length = 0;
    std::memcpy(&length, &data[i * sizeof(length)], sizeof(length));
    if (length > text.size()) {
      return InvalidArgument("the length of string ", i, " runs past the tensor's data");
    }
    visit(absl::string_view(reinterpret_cast<const char*>(text.data()), length));
    text = text.subspan(length);
  }
  if (!text.empty()) return InvalidArgument(text.size(), " bytes follow the last string");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> MakeStringTensor(std::string name, DType dtype, Shape shape,
                                        std::span<const absl::string_view> elements) {
  HEADRACE_ASSIGN_OR_RETURN(const uint64_t count, CountElements(shape));
  if (count != elements.size()) {
    return InvalidArgument(elements.size(), " strings disagree with the shape ",
                           FormatShape(shape));
  }
  uint64_t size = count * sizeof(uint64_t);
  for (const absl::string_view element : elements) size += element.size();
  Tensor tensor{std::move(name), dtype, std::move(shape), AllocateBytes(size), size};
  if (!tensor.data) return absl::ResourceExhaustedError("out of memory for a string tensor");
  auto* lengths = reinterpret_cast<uint64_t*>(tensor.data.get());
  char* text = reinterpret_cast<char*>(lengths + count);
  for (const absl::string_view element : elements) {
    *lengths++ = element.size();
    text = std::copy(element.begin(), element.end(), text);
  }
  return tensor;
}

absl::StatusOr<std::vector<absl::string_view>> StringsOf(const Tensor& tensor) {
  std::vector<absl::string_view> elements;
  HEADRACE_RETURN_IF_ERROR(ForEachString(
      tensor.shape, tensor.bytes(), [&](absl::string_view text) { elements.push_back(text); }));
  return elements;
}

absl::Status CheckStringData(ShapeView shape, std::span<const std::byte> data) {
  return ForEachString(shape, data, [](absl::string_view) {});
}

}  // namespace headrace
