#include "core/tensor/npy.h"

#include <iconv.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/file.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/base/units.h"
#include "core/tensor/strings.h"

namespace headrace {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr size_t kCharacterBytes = 4;

struct Header {
  DType dtype;
  size_t item_bytes;
  size_t swap_bytes;  // The unit to reverse for little-endian; 1 if it is already.
  bool column_major;
  Shape shape;
  size_t data_offset;
};

absl::StatusOr<std::string> Transcode(absl::string_view text, const char* from, const char* to) {
  std::string result(text.size() * kCharacterBytes, '\0');
  char* in = const_cast<char*>(text.data());
  char* out = result.data();
  size_t in_left = text.size();
  size_t out_left = result.size();
  iconv_t converter = iconv_open(to, from);
  const size_t converted = iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (converted == static_cast<size_t>(-1)) return InvalidArgument("a string is not valid ", from);
  result.resize(result.size() - out_left);
  return result;
}

absl::Status ParseType(const std::string& descr, Header& header) {
  char order = 0;
  char kind = 0;
  uint32_t size = 0;
  if (RE2::FullMatch(descr, "([<>|=])([biufcUS])(\\d+)", &order, &kind, &size)) {
    for (const DTypeInfo& info : AllDTypes()) {
      if (info.numpy_kind != kind || (!IsString(info.dtype) && info.item_bytes != size)) continue;
      header.dtype = info.dtype;
      header.item_bytes = kind == 'U' ? size * kCharacterBytes : size;
      const size_t unit = kind == 'U' ? kCharacterBytes : kind == 'c' ? size / 2 : size;
      header.swap_bytes = order == '>' && kind != 'S' ? unit : 1;
      if (size > 0) return absl::OkStatus();
    }
  }
  return InvalidArgument("it has the unknown type ", Quote(descr),
                         "; only booleans, numbers and fixed-width strings can be read");
}

absl::StatusOr<Header> ParseHeader(absl::string_view file) {
  constexpr size_t kLengthOffset = kMagic.size() + 2;
  if (!absl::StartsWith(file, kMagic) || file.size() < kLengthOffset + 4) {
    return InvalidArgument(absl::StartsWith(file, "PK")
                               ? "it is an archive such as .npz; save each array with numpy.save"
                               : "it is not a .npy file");
  }
  const size_t length_bytes = file[kMagic.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &file[kLengthOffset], length_bytes);
  Header header = {.data_offset = kLengthOffset + length_bytes + length};
  if (header.data_offset > file.size()) return InvalidArgument("it is cut off inside its header");
  const std::string text(file.substr(kLengthOffset + length_bytes, length));

  std::string descr;
  std::string order;
  std::string shape;
  if (!RE2::PartialMatch(text, R"(['"]descr['"]\s*:\s*['"]([^'"]*))", &descr)) {
    return InvalidArgument("it holds records, or its header has no type");
  }
  HEADRACE_RETURN_IF_ERROR(ParseType(descr, header));
  if (!RE2::PartialMatch(text, R"(['"]fortran_order['"]\s*:\s*(True|False))", &order) ||
      !RE2::PartialMatch(text, R"(['"]shape['"]\s*:\s*\(([^)]*)\))", &shape)) {
    return InvalidArgument("its header has no shape or no order");
  }
  header.column_major = order == "True";
  for (absl::string_view extent :
       absl::StrSplit(shape, absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(extent, &header.shape.emplace_back())) {
      return InvalidArgument("its shape has the dimension ", Quote(extent));
    }
  }
  return header;
}

// Copies the elements into row-major order and little-endian.
void Normalise(const Header& header, const std::byte* source, std::span<std::byte> target) {
  const size_t rank = header.shape.size();
  std::vector<size_t> strides(rank);
  size_t stride = header.item_bytes;
  for (size_t i = 0; i < rank; ++i) {
    const size_t axis = header.column_major ? i : rank - 1 - i;
    strides[axis] = stride;
    stride *= header.shape[axis];
  }
  std::vector<int64_t> index(rank);
  for (size_t offset = 0; offset < target.size(); offset += header.item_bytes) {
    for (size_t unit = 0; unit < header.item_bytes; unit += header.swap_bytes) {
      std::reverse_copy(source + unit, source + unit + header.swap_bytes, &target[offset + unit]);
    }
    for (size_t axis = rank; axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < header.shape[axis]) break;
      source -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

absl::StatusOr<Tensor> DecodeStrings(const Header& header, const Tensor& fixed) {
  const bool text = header.dtype == DType::kString;
  std::vector<std::string> elements;
  for (size_t offset = 0; offset < fixed.size_bytes; offset += header.item_bytes) {
    std::string element(reinterpret_cast<char*>(fixed.data.get()) + offset, header.item_bytes);
    if (text) {
      HEADRACE_ASSIGN_OR_RETURN(element, Transcode(element, "UTF-32LE", "UTF-8"));
    }
    element.erase(element.find_last_not_of('\0') + 1);
    elements.push_back(std::move(element));
  }
  const std::vector<absl::string_view> views(elements.begin(), elements.end());
  HEADRACE_ASSIGN_OR_RETURN(Tensor tensor, MakeStringTensor("", header.dtype, header.shape, views));
  tensor.string_width = header.item_bytes / (text ? kCharacterBytes : 1);
  return tensor;
}

absl::StatusOr<Tensor> Decode(const std::shared_ptr<Mapping>& file) {
  const std::span<std::byte> bytes = file->bytes();
  HEADRACE_ASSIGN_OR_RETURN(const Header header,
                            ParseHeader({reinterpret_cast<char*>(bytes.data()), bytes.size()}));
  HEADRACE_ASSIGN_OR_RETURN(const uint64_t count, CountElements(header.shape));
  const std::span<std::byte> data = bytes.subspan(header.data_offset);
  if (data.size() % header.item_bytes != 0 || data.size() / header.item_bytes != count) {
    return InvalidArgument("its ", data.size(), " bytes of data disagree with its shape ",
                           FormatShape(header.shape), " of ", header.item_bytes, "-byte elements");
  }
  Tensor tensor = {"", header.dtype, header.shape, {file, data.data()}, data.size()};
  if (header.column_major || header.swap_bytes > 1) {
    tensor.data = AllocateBytes(data.size());
    if (!tensor.data) return absl::ResourceExhaustedError("out of memory");
    Normalise(header, data.data(), tensor.bytes());
  }
  return IsString(header.dtype) ? DecodeStrings(header, tensor) : tensor;
}

// Returns the width in characters, and replaces the data.
absl::StatusOr<size_t> EncodeStrings(Tensor& tensor) {
  HEADRACE_ASSIGN_OR_RETURN(const std::vector<absl::string_view> views, StringsOf(tensor));
  const size_t unit = tensor.dtype == DType::kString ? kCharacterBytes : 1;
  std::vector<std::string> elements(views.begin(), views.end());
  size_t width = std::max<size_t>(tensor.string_width, 1);
  for (std::string& element : elements) {
    if (unit > 1) {
      HEADRACE_ASSIGN_OR_RETURN(element, Transcode(element, "UTF-8", "UTF-32LE"));
    }
    width = std::max(width, element.size() / unit);
  }
  const bool fits = elements.size() <= kMaxTensorBytes / (width * unit);
  tensor.size_bytes = elements.size() * width * unit;
  tensor.data = fits ? AllocateBytes(tensor.size_bytes) : nullptr;
  if (!tensor.data) return absl::ResourceExhaustedError("out of memory for fixed-width strings");
  std::memset(tensor.data.get(), 0, tensor.size_bytes);
  for (size_t i = 0; i < elements.size(); ++i) {
    std::memcpy(tensor.data.get() + i * width * unit, elements[i].data(), elements[i].size());
  }
  return width;
}

}  // namespace

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path) {
  HEADRACE_ASSIGN_OR_RETURN(const std::shared_ptr<Mapping> file, Mapping::OfFile(path));
  absl::StatusOr<Tensor> tensor = Decode(file);
  if (!tensor.ok()) return Annotate(tensor.status(), "cannot read " + path.string());
  return tensor;
}

absl::StatusOr<NpyImage> EncodeNpy(const Tensor& tensor) {
  NpyImage image = {.body = tensor};
  const DTypeInfo& info = InfoOf(tensor.dtype);
  size_t size = info.item_bytes;
  if (IsString(tensor.dtype)) {
    HEADRACE_ASSIGN_OR_RETURN(size, EncodeStrings(image.body));
  }
  std::string text =
      absl::StrCat("{'descr': '<", std::string(1, info.numpy_kind), size,
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape, ", "),
                   tensor.shape.size() == 1 ? ",), }" : "), }");
  constexpr size_t kPrefixBytes = kMagic.size() + 4;
  text.resize(RoundUp(kPrefixBytes + text.size() + 1, kHeaderAlignment) - kPrefixBytes, ' ');
  text.back() = '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size() & 0xFF),
                                     static_cast<char>(text.size() >> 8)};
  image.header = absl::StrCat(kMagic, absl::string_view(version_and_length, 4), text);
  return image;
}

}  // namespace headrace
