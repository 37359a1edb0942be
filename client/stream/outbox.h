#ifndef HEADRACE_CLIENT_STREAM_OUTBOX_H_
#define HEADRACE_CLIENT_STREAM_OUTBOX_H_

#include <deque>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "client/producer_place.h"
#include "client/stream/flight_limit.h"
#include "core/wire/slice_codec.h"
#include "headrace/v1/channel.pb.h"

namespace headrace {

// The batches that were pushed and are not yet accepted, kept so that they can be
// sent again, and the producer's place, which they follow. Not thread-safe.
class Outbox {
 public:
  struct Entry {
    std::shared_ptr<const v1::BatchHeader> header;
    Gather data;
    // Its data is in a range that the daemon granted on this connection.
    bool in_arena = false;
    // See v1.PushRequest.Batch. The state may be null.
    std::shared_ptr<const std::string> state;
    uint64_t state_index = 0;
    uint32_t round_batches = 0;
  };

  void Add(Entry entry);

  // See StreamProtocol. It lasts until Rewind().
  void UseLink(Carriage carriage) { carriage_ = carriage; }
  // Adds what may be sent now, up to a message's worth. Returns whether nothing is left to send.
  bool Fill(v1::PushRequest& request, std::vector<Piece>& data);

  // Takes the first response of a fresh stream, before Confirm() does.
  void StartAt(const v1::PushResponse& response);
  // The epoch that is about to end leaves this state.
  void EndEpochWith(std::shared_ptr<const std::string> state) { closing_state_ = std::move(state); }
  // DATA_LOSS if the daemon's count cannot be reconciled with this one.
  absl::Status Confirm(const v1::PushResponse& response);
  void SetNote(const std::string& note) { place_.note = std::make_shared<std::string>(note); }
  // Everything will be sent again, as bytes.
  void Rewind();

  const ProducerPlace& place() const { return place_; }
  // The sequence number of its first batch.
  uint64_t sequence() const { return sequence_; }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  size_t unsent_batches() const { return entries_.size() - begun_; }
  uint64_t unsent_bytes() const { return unsent_bytes_; }
  // Whether another batch should wait, so that a slow network cannot pile them up here.
  bool backed_up() const;

 private:
  // One batch at a time is timed.
  struct Timed {
    uint64_t sequence;
    Time sent;
    uint64_t confirmed_bytes = 0;
  };

  std::deque<Entry> entries_;
  ProducerPlace place_;
  std::shared_ptr<const std::string> closing_state_;
  uint64_t sequence_ = 0;
  uint64_t bytes_ = 0;  // Not counting what is in the arena.
  uint64_t unsent_bytes_ = 0;
  size_t begun_ = 0;
  Gather sending_;
  uint64_t data_sent_ = 0;
  uint64_t data_limit_ = 0;
  bool repeats_headers_ = false;
  Carriage carriage_ = Carriage::kGrpc;
  std::shared_ptr<const v1::BatchHeader> sent_header_;
  FlightLimit flight_;
  std::optional<Timed> timed_;
};

}  // namespace headrace

#endif  // HEADRACE_CLIENT_STREAM_OUTBOX_H_
