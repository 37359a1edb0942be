#include "client/job/dump_records.h"

#include <string_view>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/dump/layout.h"
#include "core/statistics/statistics.h"
#include "core/tensor/strings.h"
#include "core/wire/text.h"

namespace headrace {
namespace {

std::string Name(absl::string_view text) {
  if (text.size() <= kMaxPlaceNameBytes) return WireText(text, kMaxPlaceNameBytes);
  const uint64_t hash = std::hash<std::string_view>()({text.data(), text.size()});
  const std::string ending = absl::StrCat("~", absl::Hex(hash, absl::kZeroPad16));
  return WireText(text, kMaxPlaceNameBytes - ending.size()) + ending;
}

absl::Status CheckValue(const DumpSite& site, const DumpValue& value) {
  const Tensor& tensor = value.tensor;
  if (site.op.empty()) return InvalidArgument("it has no name");
  if (value.role == v1::TENSOR_ROLE_UNSPECIFIED || !v1::TensorRole_IsValid(value.role) ||
      !IsKnown(tensor.dtype)) {
    return InvalidArgument("its role or its type is unknown");
  }
  HEADRACE_RETURN_IF_ERROR(CheckSize(tensor.dtype, tensor.shape, tensor.size_bytes));
  if (!tensor.data && tensor.size_bytes > 0) {
    return value.statistics ? absl::OkStatus()
                            : InvalidArgument("it has no elements and no statistics");
  }
  return IsString(tensor.dtype) ? CheckStringData(tensor.shape, tensor.bytes()) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::DumpRecord> MakeRecord(uint64_t step, const DumpSite& site,
                                          const DumpValue& value) {
  if (const absl::Status status = CheckValue(site, value); !status.ok()) {
    return Annotate(status, absl::StrCat("the tensor of ", Quote(site.op)));
  }
  v1::DumpRecord record;
  v1::TensorPlace& place = *record.mutable_place();
  place.set_step(step);
  place.set_model(Name(site.model));
  place.set_op(Name(site.op));
  place.set_role(value.role);
  place.set_slot(value.slot);
  place.set_label(Name(value.label));
  place.set_gradient(value.gradient);
  v1::TensorSpec& spec = *record.mutable_spec();
  spec.set_dtype(static_cast<v1::DType>(value.tensor.dtype));
  spec.mutable_shape()->Assign(value.tensor.shape.begin(), value.tensor.shape.end());
  spec.set_size_bytes(value.tensor.size_bytes);
  spec.set_string_width(value.tensor.string_width);
  *record.mutable_statistics() =
      value.statistics ? *value.statistics : ComputeStatistics(value.tensor);
  record.set_timestamp_micros(absl::ToUnixMicros(absl::Now()));
  return record;
}

absl::StatusOr<v1::Operator> CheckedOperator(const Operator& definition) {
  v1::Operator message = definition.ToProto();
  HEADRACE_RETURN_IF_ERROR(Operator::FromProto(message).status());
  if (v1::Operator().ParseFromString(message.SerializeAsString())) return message;
  return InvalidArgument("its text is not UTF-8");
}

}  // namespace headrace
