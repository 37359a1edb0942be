#include "client/producer.h"

#include "client/fork_guard.h"
#include "client/stream/push_stream.h"
#include "core/base/status.h"

namespace headrace {
namespace {

// A forked child may have inherited the stream's lock while it was held.
PushStream::Progress ProgressOf(PushStream& stream) {
  return InForkedChild() ? PushStream::Progress{} : stream.progress();
}

}  // namespace

Producer& Producer::operator=(Producer&& other) noexcept {
  const Producer old(std::exchange(stream_, std::move(other.stream_)));
  return *this;
}

Producer::~Producer() {
  if (stream_) Detach("it was destroyed without finishing").IgnoreError();
}

absl::StatusOr<absl::Duration> Producer::Push(std::span<const Tensor> batch,
                                              const PushOptions& options) {
  HEADRACE_RETURN_IF_ERROR(CheckNotForked());
  return stream_->Push(batch, options);
}

absl::Status Producer::Flush(absl::Duration timeout) {
  HEADRACE_RETURN_IF_ERROR(CheckNotForked());
  return stream_->Flush(timeout);
}

absl::Status Producer::EndEpoch(absl::Duration timeout) {
  HEADRACE_RETURN_IF_ERROR(CheckNotForked());
  return stream_->EndEpoch(timeout);
}

absl::Status Producer::Finish(absl::Duration timeout) {
  HEADRACE_RETURN_IF_ERROR(CheckNotForked());
  return stream_->End(PushStream::Ending::kFinish, "", timeout);
}

absl::Status Producer::Abort(absl::string_view reason, absl::Duration timeout) {
  HEADRACE_RETURN_IF_ERROR(CheckNotForked());
  return stream_->End(PushStream::Ending::kAbort, reason, timeout);
}

absl::Status Producer::Detach(absl::string_view reason) {
  if (InForkedChild()) return absl::OkStatus();
  return stream_->End(PushStream::Ending::kDetach, reason, kNoTimeout);
}

std::string Producer::id() const { return ProgressOf(*stream_).producer_id; }
uint32_t Producer::epoch() const { return ProgressOf(*stream_).epoch; }
uint64_t Producer::accepted() const { return ProgressOf(*stream_).accepted; }
uint64_t Producer::accepted_in_epoch() const { return ProgressOf(*stream_).accepted_in_epoch; }
bool Producer::uses_shared_memory() const {
  return !InForkedChild() && stream_->uses_shared_memory();
}

absl::Status Producer::status() const {
  HEADRACE_RETURN_IF_ERROR(CheckNotForked());
  return stream_->status();
}

}  // namespace headrace
