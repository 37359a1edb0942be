#include "client/stream/outbox.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace headrace {

void Outbox::Add(Entry entry) {
  if (!entry.in_arena) bytes_ += entry.data.remaining();
  unsent_bytes_ += entry.data.remaining();
  entries_.push_back(std::move(entry));
}

bool Outbox::Fill(v1::PushRequest& request, std::vector<Piece>& data) {
  const bool continuing = sending_.remaining() > 0;
  // What cannot land passes through a buffer, which should stay in the cache.
  const size_t most_bytes =
      carriage_ == Carriage::kGrpc || (carriage_ == Carriage::kSocket && continuing)
          ? kPushMessageBytes
          : kLinkMessageBytes;
  uint64_t budget = std::min<uint64_t>(most_bytes, data_limit_ - data_sent_);
  size_t header_bytes = 0;
  while (true) {
    const size_t taken = sending_.Take(budget, data);
    budget -= taken;
    data_sent_ += taken;
    unsent_bytes_ -= taken;
    if (sending_.remaining() > 0) return false;
    if (begun_ == entries_.size()) return true;
    if (continuing || header_bytes >= kMaxHeaderBytesPerMessage) return false;

    const Entry& entry = entries_[begun_];
    // Splitting what fits in a message of its own would only add messages.
    const size_t size = entry.in_arena ? 0 : entry.data.remaining();
    if (!data.empty() && size > budget && size <= most_bytes) return false;
    v1::PushRequest::Batch& batch = *request.add_batches();
    if (sent_header_ != entry.header) {
      *batch.mutable_header() = *entry.header;
      if (repeats_headers_) sent_header_ = entry.header;
    }
    if (!timed_ && !entry.in_arena) timed_ = {sequence_ + begun_, Clock::now()};
    batch.set_sequence(sequence_ + begun_++);
    batch.set_in_arena(entry.in_arena);
    if (entry.state) batch.set_state(*entry.state);
    batch.set_state_index(entry.state_index);
    batch.set_round_batches(entry.round_batches);
    header_bytes += batch.ByteSizeLong();
    if (entry.in_arena) {
      unsent_bytes_ -= entry.data.remaining();
    } else {
      sending_ = entry.data;
      if (carriage_ == Carriage::kSocket && size > kMaxJoinedBatchBytes) return false;
    }
  }
}

void Outbox::StartAt(const v1::PushResponse& response) {
  const v1::PushResponse::Past& past = response.past();
  sequence_ = response.accepted_batches();
  place_.epoch = response.epoch();
  if (!past.state().empty()) place_.state = std::make_shared<std::string>(past.state());
  if (!past.note().empty()) place_.note = std::make_shared<std::string>(past.note());
  place_.state_index = past.state_index();
}

absl::Status Outbox::Confirm(const v1::PushResponse& response) {
  const uint64_t accepted = response.accepted_batches();
  if (accepted < sequence_ || accepted - sequence_ > entries_.size()) {
    return absl::DataLossError(absl::StrCat("the daemon had accepted ", sequence_,
                                            " batches from this producer, and now counts ",
                                            accepted));
  }
  for (uint64_t count = place_.accepted_in_epoch + 1; sequence_ < accepted; ++sequence_, ++count) {
    const Entry& entry = entries_.front();
    if (entry.state) {
      place_.state = entry.state;
      place_.state_index = response.has_dealt() ? entry.state_index : count;
    }
    if (!entry.in_arena) bytes_ -= entry.data.remaining();
    if (timed_) timed_->confirmed_bytes += entry.data.remaining();
    if (begun_ > 0) {
      --begun_;
    } else {
      unsent_bytes_ -= entry.data.remaining();  // It arrived on an earlier connection.
    }
    entries_.pop_front();
  }
  if (timed_ && timed_->sequence < sequence_) {
    flight_.Note(Clock::now() - timed_->sent, timed_->confirmed_bytes);
    timed_.reset();
  }
  repeats_headers_ |= response.repeats_headers();
  if (std::exchange(place_.epoch, response.epoch()) != response.epoch()) {
    if (closing_state_) place_.state = std::exchange(closing_state_, nullptr);
    place_.state_index = 0;
  }
  place_.accepted = response.has_dealt() ? response.dealt().total() : accepted;
  place_.accepted_in_epoch =
      response.has_dealt() ? response.dealt().in_epoch() : response.accepted_in_epoch();
  place_.accepted_in_round = response.dealt().in_round();
  data_limit_ = std::max(data_limit_, response.data_limit_bytes());
  return absl::OkStatus();
}

void Outbox::Rewind() {
  bytes_ = 0;
  for (Entry& entry : entries_) {
    // The daemon never reuses a range that it lost sight of, so the data is still there.
    entry.in_arena = false;
    bytes_ += entry.data.remaining();
  }
  unsent_bytes_ = bytes_;
  begun_ = 0;
  sending_ = {};
  data_sent_ = data_limit_ = 0;
  repeats_headers_ = false;
  carriage_ = Carriage::kGrpc;
  sent_header_.reset();
  timed_.reset();
}

bool Outbox::backed_up() const { return entries_.size() >= 2 && bytes_ >= flight_.bytes(); }

}  // namespace headrace
