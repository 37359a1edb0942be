#include "server/dump/upload.h"

#include "core/base/names.h"
#include "core/base/status.h"
#include "core/dump/layout.h"
#include "core/operator/operator.h"
#include "core/tensor/tensor.h"

namespace headrace::server {
namespace {

constexpr size_t kMaxBytesOfAllOperators = 32 * kMiB;
// The type of a tensor whose operator was never named.
constexpr char kUnknownOperator[] = "Tensor";

absl::Status CheckRecord(const v1::DumpRecord& record) {
  const v1::TensorPlace& place = record.place();
  if (place.op().empty() || std::max({place.model().size(), place.op().size(),
                                      place.label().size()}) > kMaxPlaceNameBytes) {
    return InvalidArgument("a dumped tensor needs an op's name, and each of its names may have ",
                           kMaxPlaceNameBytes, " bytes");
  }
  const v1::TensorSpec& spec = record.spec();
  if (place.role() == v1::TENSOR_ROLE_UNSPECIFIED || !v1::TensorRole_IsValid(place.role()) ||
      !IsKnown(static_cast<DType>(spec.dtype()))) {
    return InvalidArgument("the tensor of ", Quote(place.op()), " has an unknown role or type");
  }
  return CheckSize(static_cast<DType>(spec.dtype()), spec.shape(), spec.size_bytes());
}

}  // namespace

absl::StatusOr<std::optional<v1::UploadDumpsResponse>> Upload::Receive(IncomingMessage message) {
  v1::UploadDumpsRequest request;
  if (!request.ParseFromString(message.fields)) {
    return InvalidArgument("the message is not an UploadDumpsRequest");
  }
  if (!attach_) {
    HEADRACE_RETURN_IF_ERROR(CheckName("job", request.attach().job()));
    HEADRACE_RETURN_IF_ERROR(CheckRunName(request.attach().run()));
    attach_ = request.attach();
  }
  HEADRACE_RETURN_IF_ERROR(Register(request));
  if (missing_bytes_ && !request.items().empty()) {
    return InvalidArgument("a message that continues a tensor may begin no other");
  }
  if (!request.items().empty() && (!writer_ || writer_->key().rule_id != request.rule_id())) {
    writer_.emplace(dir_, jobs_.accounts(), RuleKey{attach_->job(), request.rule_id()},
                    attach_->run(), attach_->rank());
  }
  Fill(message.data);
  for (v1::UploadDumpsRequest::Item& item : *request.mutable_items()) {
    HEADRACE_RETURN_IF_ERROR(Begin(item));
    Fill(message.data);
  }
  if (message.data.remaining() > 0)
    return InvalidArgument("there is more data than the items have");

  v1::UploadDumpsResponse response;
  if (writer_) {
    for (DumpWriter::Result& result : writer_->Commit())
      *response.add_results() = std::move(result);
    if (auto ended = writer_->Ended()) *response.mutable_dump_ended() = *std::move(ended);
  }
  if (response.results().empty() && request.operators().empty()) return std::nullopt;
  response.set_operator_count(operators_.size());
  return response;
}

absl::Status Upload::Register(const v1::UploadDumpsRequest& request) {
  if (request.operators().empty()) return absl::OkStatus();
  const auto registered = jobs_.operators().Register(attach_->job(), request.operators());
  if (absl::IsInvalidArgument(registered.status())) return registered.status();
  for (int i = 0; i < request.operators_size(); ++i) {
    Named& named = operators_.emplace_back(Named{request.operators(i).name()});
    // Dumps go on without ids if the table is full or cannot be written.
    if (registered.ok()) named.id = (*registered)[i].id();
    named.text = registered.ok() ? (*registered)[i].text()
                                 : Operator::FromProto(request.operators(i))->ToString();
    operator_bytes_ += sizeof(Named) + named.type.size() + named.text.size();
  }
  if (operator_bytes_ <= kMaxBytesOfAllOperators) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("a rank's operators may take ", FormatBytes(kMaxBytesOfAllOperators)));
}

absl::Status Upload::Begin(v1::UploadDumpsRequest::Item& item) {
  if (missing_bytes_)
    return InvalidArgument("only a message's last item may lack some of its data");
  v1::DumpRecord& record = *item.mutable_record();
  HEADRACE_RETURN_IF_ERROR(CheckRecord(record));
  if (item.operator_number() > operators_.size()) {
    return InvalidArgument("this stream has registered no operator ", item.operator_number());
  }
  const Named named = item.operator_number() == 0 ? Named{kUnknownOperator}
                                                  : operators_[item.operator_number() - 1];
  record.set_op_type(named.type);
  record.set_operator_id(named.id);
  record.set_operator_text(named.text);
  record.mutable_spec()->clear_name();
  record.DiscardUnknownFields();
  missing_bytes_ = item.has_data() ? record.spec().size_bytes() : 0;
  writer_->Begin(std::move(record), item.has_data());
  return absl::OkStatus();
}

void Upload::Fill(SpanReader& data) {
  if (!missing_bytes_) return;
  *missing_bytes_ -= data.Visit(*missing_bytes_, [this](ByteSpan part) { writer_->Append(part); });
  if (*missing_bytes_ > 0) return;
  missing_bytes_.reset();
  writer_->End();
}

}  // namespace headrace::server
