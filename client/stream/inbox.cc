#include "client/stream/inbox.h"

#include <algorithm>

#include "core/base/status.h"

namespace headrace {

Inbox::Inbox(std::shared_ptr<Device> device, uint32_t prefetch, std::function<void()> on_upload)
    : prefetch_(prefetch) {
  if (device) uploads_.emplace(std::move(device), std::move(on_upload));
}

void Inbox::Add(std::vector<Arrival> arrivals) {
  for (Arrival& arrival : arrivals) items_.push_back({std::move(arrival)});
  Prefetch(prefetch_);
}

bool Inbox::Ready() {
  if (items_.empty()) return false;
  if (!uploads_ || next_kind() != v1::Delivery::kHeader) return true;
  const std::shared_ptr<Upload>& upload = items_.front().upload;
  if (upload && upload->done() && uploads_->WorthRetrying(*upload)) DropUploads();
  failed_ = false;
  Prefetch(std::max(prefetch_, 1u));
  return upload->done();
}

absl::StatusOr<Arrival> Inbox::Take() {
  Item& first = items_.front();
  if (first.upload) {
    if (const absl::Status status = first.upload->status(); !status.ok()) {
      DropUploads();
      failed_ = true;
      return Annotate(status, absl::StrCat("batch ", first.arrival.batch.sequence,
                                           " did not reach the device, and will come again"));
    }
    first.arrival.batch.tensors = std::move(first.upload->tensors());
    first.arrival.batch.device_memory = first.upload->memory();
  }
  Arrival arrival = std::move(first.arrival);
  items_.pop_front();
  Prefetch(prefetch_);
  return arrival;
}

void Inbox::Prefetch(uint32_t batches) {
  if (!uploads_ || failed_) return;
  for (auto item = items_.begin(); item != items_.end() && batches > 0; ++item) {
    if (item->arrival.kind != v1::Delivery::kHeader) continue;
    if (!item->upload) item->upload = uploads_->Start(item->arrival.batch.tensors);
    --batches;
  }
}

// The later ones go too, since they may hold the memory that the first one lacked.
void Inbox::DropUploads() {
  for (Item& item : items_) item.upload.reset();
}

}  // namespace headrace
