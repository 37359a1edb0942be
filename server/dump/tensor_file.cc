#include "server/dump/tensor_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>

#include "core/base/names.h"
#include "core/base/status.h"
#include "core/dump/layout.h"
#include "core/statistics/widen.h"
#include "core/tensor/npy.h"
#include "core/tensor/strings.h"

namespace headrace::server {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileNameBytes = NAME_MAX - (sizeof(kPartialSuffix) - 1);
constexpr int kMaxNameAttempts = 1000;
constexpr size_t kWidenBytes = 256 * kKiB;
// Strings are held whole, and then padded to the longest.
constexpr uint64_t kMaxStringBytes = 64 * kMiB;

fs::path PartialPath(const fs::path& path) { return path.string() + kPartialSuffix; }

absl::Status TooManyStrings() {
  return InvalidArgument("a tensor of strings would take more than ", FormatBytes(kMaxStringBytes),
                         " as .npy; dump it with --data stats");
}

}  // namespace

absl::StatusOr<std::unique_ptr<TensorFile>> TensorFile::Create(const fs::path& folder,
                                                               v1::DumpRecord& record) {
  for (int attempt = 0; attempt < kMaxNameAttempts; ++attempt) {
    record.set_timestamp_micros(record.timestamp_micros() + (attempt > 0 ? 1 : 0));
    record.set_file(TensorFileName(record));
    if (record.file().size() > kMaxFileNameBytes)
      record.set_file(absl::StrCat(RandomToken(), ".npy"));
    const fs::path path = folder / record.file();
    // The partial file is what reserves the name.
    Descriptor file(open(PartialPath(path).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));
    if (!file.valid() && errno == EEXIST) continue;
    if (!file.valid()) return SystemError(absl::StrCat("cannot write in ", folder.string()));
    std::unique_ptr<TensorFile> self(new TensorFile(path, std::move(file), record.spec()));
    if (access(path.c_str(), F_OK) == 0) continue;
    if (IsString(self->tensor_.dtype)) return self;
    Tensor stored = self->tensor_;
    if (NeedsWidening(stored.dtype)) {
      stored.size_bytes = stored.size_bytes / InfoOf(stored.dtype).item_bytes * sizeof(float);
      stored.dtype = DType::kFloat32;
    }
    HEADRACE_ASSIGN_OR_RETURN(const NpyImage image, EncodeNpy(stored));
    self->size_bytes_ = image.header.size() + stored.size_bytes;
    HEADRACE_RETURN_IF_ERROR(self->Write(std::as_bytes(std::span(image.header))));
    return self;
  }
  return FailedPrecondition("cannot find a free name for ", record.file());
}

TensorFile::TensorFile(fs::path path, Descriptor file, const v1::TensorSpec& spec)
    : path_(std::move(path)),
      file_(std::move(file)),
      tensor_{.dtype = static_cast<DType>(spec.dtype()),
              .shape = {spec.shape().begin(), spec.shape().end()},
              .size_bytes = spec.size_bytes(),
              .string_width = spec.string_width()} {}

TensorFile::~TensorFile() {
  if (!published_) unlink(PartialPath(path_).c_str());
}

absl::Status TensorFile::Append(ByteSpan elements) {
  const bool strings = IsString(tensor_.dtype);
  if (!strings && !NeedsWidening(tensor_.dtype)) return Write(elements);
  if (strings && tensor_.size_bytes > kMaxStringBytes) return TooManyStrings();
  while (!elements.empty()) {
    const size_t count = std::min(elements.size(), kWidenBytes);
    held_.append(reinterpret_cast<const char*>(elements.data()), count);
    elements = elements.subspan(count);
    if (!strings && held_.size() >= kWidenBytes) HEADRACE_RETURN_IF_ERROR(WriteWidened());
  }
  return absl::OkStatus();
}

absl::Status TensorFile::Finish() {
  if (IsString(tensor_.dtype)) return WriteStrings();
  return held_.empty() ? absl::OkStatus() : WriteWidened();
}

absl::Status TensorFile::Publish() {
  published_ = rename(PartialPath(path_).c_str(), path_.c_str()) == 0;
  return published_ ? absl::OkStatus() : SystemError(absl::StrCat("cannot write ", path_.string()));
}

absl::Status TensorFile::Write(ByteSpan bytes) {
  const absl::Status status = WriteAt(file_.get(), written_bytes_, {&bytes, 1});
  written_bytes_ += bytes.size();
  return status.ok() ? status : Annotate(status, path_.string());
}

absl::Status TensorFile::WriteWidened() {
  const size_t item_bytes = InfoOf(tensor_.dtype).item_bytes;
  std::vector<float> wide(held_.size() / item_bytes);
  WidenToFloat32(tensor_.dtype, std::as_bytes(std::span(held_)).first(wide.size() * item_bytes),
                 wide);
  held_.erase(0, wide.size() * item_bytes);
  return Write(std::as_bytes(std::span(wide)));
}

absl::Status TensorFile::WriteStrings() {
  Tensor tensor = Tensor::Borrow("", tensor_.dtype, tensor_.shape, held_);
  tensor.string_width = tensor_.string_width;
  HEADRACE_ASSIGN_OR_RETURN(const std::vector<absl::string_view> elements, StringsOf(tensor));
  uint64_t width = std::max<uint64_t>(tensor.string_width, 1);
  for (const absl::string_view element : elements)
    width = std::max<uint64_t>(width, element.size());
  const uint64_t unit = tensor.dtype == DType::kString ? sizeof(char32_t) : 1;
  if (elements.size() > kMaxStringBytes / (width * unit)) return TooManyStrings();
  HEADRACE_ASSIGN_OR_RETURN(const NpyImage image, EncodeNpy(tensor));
  size_bytes_ = image.header.size() + image.body.size_bytes;
  HEADRACE_RETURN_IF_ERROR(Write(std::as_bytes(std::span(image.header))));
  return Write(image.body.bytes());
}

}  // namespace headrace::server
