#ifndef HEADRACE_SERVER_CHANNEL_POP_SESSION_H_
#define HEADRACE_SERVER_CHANNEL_POP_SESSION_H_

#include <deque>
#include <memory>
#include <optional>

#include "server/channel/channel_session.h"
#include "server/channel/leases.h"

namespace headrace::server {

// One consumer's stream: sends it batches, as leases or as bytes, and takes its
// acknowledgements.
class PopSession final : public ChannelSession {
 public:
  // Attaches as `first` asks. The rest of that message is left to Digest().
  static absl::StatusOr<std::unique_ptr<StreamSession>> Start(Registry& registry,
                                                              IncomingMessage first, Wake wake);
  // See v1.ChannelService.RemoveGroup.
  static absl::Status RemoveGroup(Registry& registry, const v1::RemoveGroupRequest& request);
  // See v1.ChannelService.ReportLostHost.
  static absl::Status ReportLostHost(Registry& registry, const v1::ReportLostHostRequest& request);
  ~PopSession() override;

  void UseLink(Carriage carriage) override { carriage_ = carriage; }
  void Receive(IncomingMessage message) override;
  bool Digest() override;
  void EndOfInput() override;
  void Tick(Time now) override;

  Role role() const override { return Role::kConsumer; }
  void WakeIfNeeded(bool acting) override;
  Amount HeldWhileWaiting() const override;
  void End(absl::Status status) override;
  bool Waiting() const override;
  bool Busy() const override;
  void Describe(v1::Channel* channel) const override;

 private:
  // The part of a response that is sent whenever it changes.
  struct Standing {
    uint64_t turn = 0;
    uint64_t acknowledged = 0;
    bool full_of_own_batches = false;
    bool producer_blocked = false;
    bool shared = false;
    uint64_t load_waiting = 0;
    uint64_t roll_call = 0;
    friend bool operator==(const Standing&, const Standing&) = default;
  };

  // Its job's ranks on that host cannot go on, and may be waiting for this one in a collective.
  struct LostHost {
    std::string address;
    uint32_t incarnations = 0;
    // At the report: the channel's next, and what this consumer had taken.
    uint64_t sequence = 0;
    uint64_t taken = 0;
  };

  using ChannelSession::ChannelSession;

  std::optional<OutgoingMessage> Compose() override;
  void SetIdle(bool idle) override;
  absl::Status Attach(const v1::PopRequest::Attach& attach)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status CheckStart(uint64_t round) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  // Ends the streams whose place it takes, if it may.
  absl::Status ClearLane(const v1::PopRequest::Attach& attach)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status Join(const v1::PopRequest::Attach& attach, bool will_load)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status Rejoin(const v1::PopRequest::Resume& resume)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status Apply() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void Leave(absl::Status status, bool failed) ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status Replaced() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  std::vector<PopSession*> Consumers() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);

  // A state that cannot be loaded is refused, and only a broken request or a channel that is gone
  // is an error.
  absl::Status ReceiveLoad() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status CheckMayLoad(const v1::DataState& state) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void ReviewVote(Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  // Moves the channel if the ballot is decided.
  void Decide() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void Conclude(const absl::Status& status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void Withdraw() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  // Has the client told where it stands.
  void Restart() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  // See v1.PopResponse.Start.load.
  uint64_t OwnLoad() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);

  size_t ChunkBytes() const {
    return carriage_ == Carriage::kGrpc ? kChunkBytes : kLinkMessageBytes;
  }
  void AddStart(v1::PopResponse& response) ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void AddDeliveries(v1::PopResponse& response, std::vector<Piece>& data)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void AddBatch(const Handout& handout, v1::Delivery& delivery)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  // False if it must go as bytes.
  bool Lend(const Payload& payload, v1::Delivery& delivery)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void CountRedeliveries() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  Standing CurrentStanding() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  bool HasDelivery() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  // Whether it waits for a round that a lost host will keep from coming.
  bool Stranded() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  bool RecallDue() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  bool HasNews() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);

  // Only the stream's own thread touches these.
  v1::PopRequest request_;
  Carriage carriage_ = Carriage::kGrpc;
  std::string loading_state_;  // The parts so far.
  absl::Status room_;          // Whether the daemon could reopen the channel.

  Group* group_ ABSL_GUARDED_BY(channel_.mutex) = nullptr;
  Reader reader_ ABSL_GUARDED_BY(channel_.mutex);
  // These two are for the first response.
  Position position_ ABSL_GUARDED_BY(channel_.mutex);
  std::string leftovers_ ABSL_GUARDED_BY(channel_.mutex);
  bool tracks_state_ ABSL_GUARDED_BY(channel_.mutex) = false;
  std::optional<Progress> start_ ABSL_GUARDED_BY(channel_.mutex);  // Until it has been sent.
  Marks sent_marks_ ABSL_GUARDED_BY(channel_.mutex);
  bool repeats_headers_ ABSL_GUARDED_BY(channel_.mutex) = false;
  std::shared_ptr<const v1::BatchHeader> last_header_ ABSL_GUARDED_BY(channel_.mutex);
  std::optional<std::string> last_producer_ ABSL_GUARDED_BY(channel_.mutex);
  // The number of the load that it has voted for, or 0.
  uint64_t load_ ABSL_GUARDED_BY(channel_.mutex) = 0;
  std::optional<Time> doubted_until_ ABSL_GUARDED_BY(channel_.mutex);
  std::optional<v1::PopResponse::Refusal> refusal_ ABSL_GUARDED_BY(channel_.mutex);
  std::optional<LostHost> lost_host_ ABSL_GUARDED_BY(channel_.mutex);
  Leases leases_ ABSL_GUARDED_BY(channel_.mutex);
  Gather sending_ ABSL_GUARDED_BY(channel_.mutex);  // The rest of a batch that goes as bytes.
  // The numbers of the flagged deliveries that are not yet taken.
  std::deque<uint64_t> flagged_ ABSL_GUARDED_BY(channel_.mutex);
  uint64_t turn_ ABSL_GUARDED_BY(channel_.mutex) = 0;
  bool pins_arena_ ABSL_GUARDED_BY(channel_.mutex) = false;
  bool recalled_ ABSL_GUARDED_BY(channel_.mutex) = false;
  Standing told_ ABSL_GUARDED_BY(channel_.mutex);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_POP_SESSION_H_
