#ifndef HEADRACE_SERVER_CHANNEL_PUSH_SESSION_H_
#define HEADRACE_SERVER_CHANNEL_PUSH_SESSION_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/life_cycle.h"
#include "core/wire/arena_message.h"
#include "server/channel/channel_session.h"
#include "server/channel/idle_meter.h"

namespace headrace::server {

// One producer's stream: admits its batches, copies them into the arena, and
// keeps it in credit.
class PushSession final : public ChannelSession {
 public:
  // Attaches as `first` asks. The rest of that message is left to Digest().
  static absl::StatusOr<std::unique_ptr<StreamSession>> Start(Registry& registry,
                                                              IncomingMessage first, Wake wake);
  ~PushSession() override;

  void UseLink(Carriage carriage) override;
  Targets Landing(size_t bytes) override;
  void Receive(IncomingMessage message) override;
  bool Digest() override;
  void EndOfInput() override;
  void Refuse(const absl::Status& cause) override;
  void Tick(Time now) override;

  Role role() const override { return Role::kProducer; }
  void WakeIfNeeded(bool acting) override;
  bool Watchful() const override;
  void End(absl::Status status) override;
  bool Waiting() const override;
  bool Busy() const override;
  void Describe(v1::Channel* channel) const override;

  // Asks the producer where its process is. Like the next, it needs the channel's mutex.
  void WantStack();
  // Its id, and its answer if that has come.
  std::pair<std::string, std::optional<v1::Stack>> stack() const;

 private:
  // How the producer gets its room.
  enum class Credit {
    kUnasked,    // The client is told of none, and each batch that comes joins the line.
    kAnnounced,  // The client has asked for room, and hears of all that it is granted.
    kPaused,     // A batch came with no credit, and its message waits for room.
  };
  static constexpr Move<Credit> kCreditMoves[] = {{Credit::kUnasked, Credit::kAnnounced},
                                                  {Credit::kAnnounced, Credit::kUnasked},
                                                  {Credit::kUnasked, Credit::kPaused},
                                                  {Credit::kPaused, Credit::kUnasked}};

  // The batch that is arriving. A resend has no block and is only skipped.
  struct Upload {
    Payload payload;
    BatchExtras extras;
    std::optional<Scatter> scatter;
    uint64_t missing_bytes = 0;
  };
  // A batch of the message in hand.
  struct Form {
    std::shared_ptr<const v1::BatchHeader> header;
    BatchLayout layout;
  };
  // What the client was last told.
  struct Told {
    uint64_t accepted = 0;
    uint32_t epoch = 0;
    Amount granted;
    uint64_t data_limit = 0;
    size_t spares = 0;
    bool recall = false;
    bool ended = false;
  };

  using ChannelSession::ChannelSession;

  std::optional<OutgoingMessage> Compose() override;
  absl::Status Attach(const v1::PushRequest::Attach& attach)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status Enrol(const v1::PushRequest::Attach& attach)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status LayOutBatches();
  absl::StatusOr<Form> FormOf(const v1::PushRequest::Batch& batch);
  // Grows the channel if it should, for which it lets go of the mutex.
  absl::Status Fit(uint64_t batch_bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  // These two return false when the message has to wait.
  absl::StatusOr<bool> DigestBatches() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::StatusOr<bool> Begin(const v1::PushRequest::Batch& batch)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::StatusOr<std::shared_ptr<Block>> TakeSpare(uint64_t size)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void Fill() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status Commit(Upload upload) ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status DigestControls() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status Declare() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status EndEpoch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status DigestEnding() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void GiveUpCredit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status JoinLine() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  absl::Status AddCredit(v1::PushResponse& response) ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  void Leave(absl::Status status, absl::string_view note)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);

  void StopLingering() ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);

  const stored::Producer& record() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  size_t SparesWanted() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  bool ProbeAnswerable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  // Whether the channel leaves it nothing more to do or to wait for.
  bool Over() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  bool HasNews() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);
  uint64_t DataWindow() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(channel_.mutex);

  // Only the stream's own thread touches these.
  std::string id_;
  ArenaMessage<v1::PushRequest> request_;
  HeaderCache headers_;
  std::vector<Form> forms_;
  Form last_form_;  // As it is with no state.
  std::shared_ptr<const v1::BatchHeader> stored_header_;
  SpanReader data_;
  int next_batch_ = 0;
  std::optional<Upload> upload_;

  Account account_ ABSL_GUARDED_BY(channel_.mutex);
  uint64_t turn_ ABSL_GUARDED_BY(channel_.mutex) = 0;
  LifeCycle<kCreditMoves> credit_ ABSL_GUARDED_BY(channel_.mutex);
  // The size of a batch that waits for its epoch to open.
  std::optional<uint64_t> parked_ ABSL_GUARDED_BY(channel_.mutex);
  // Its message waits, whatever its credit, as the channel is Crowded().
  bool crowded_out_ ABSL_GUARDED_BY(channel_.mutex) = false;
  // It spent all that it was granted in its last turn.
  bool hungry_ ABSL_GUARDED_BY(channel_.mutex) = false;
  // The roster keeps it in place for as long as the producer is attached.
  const stored::Producer* record_ ABSL_GUARDED_BY(channel_.mutex) = nullptr;
  std::deque<std::shared_ptr<Block>> spares_ ABSL_GUARDED_BY(channel_.mutex);
  uint64_t consumed_bytes_ ABSL_GUARDED_BY(channel_.mutex) = 0;
  // Since when it has held room that others may want, and sent nothing.
  std::optional<Time> silent_since_ ABSL_GUARDED_BY(channel_.mutex);
  // Its record as of its leaving, after which the id may be another's.
  std::optional<stored::Producer> last_record_ ABSL_GUARDED_BY(channel_.mutex);
  // It has left by an ending of its own, which the client must be told of.
  bool ended_ ABSL_GUARDED_BY(channel_.mutex) = false;
  // It has finished, and stays for a rewind.
  bool following_ ABSL_GUARDED_BY(channel_.mutex) = false;
  bool rewind_untold_ ABSL_GUARDED_BY(channel_.mutex) = false;
  v1::PushResponse::Past past_ ABSL_GUARDED_BY(channel_.mutex);  // Until the first response.
  WaitMeter blocked_ ABSL_GUARDED_BY(channel_.mutex);
  IdleMeter idle_ ABSL_GUARDED_BY(channel_.mutex);
  v1::Process process_ ABSL_GUARDED_BY(channel_.mutex);
  bool stack_unasked_ ABSL_GUARDED_BY(channel_.mutex) = false;
  std::optional<v1::Stack> stack_ ABSL_GUARDED_BY(channel_.mutex);
  Told told_ ABSL_GUARDED_BY(channel_.mutex);
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_PUSH_SESSION_H_
