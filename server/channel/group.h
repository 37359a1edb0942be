#ifndef HEADRACE_SERVER_CHANNEL_GROUP_H_
#define HEADRACE_SERVER_CHANNEL_GROUP_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/channel/crowd.h"
#include "server/channel/ledger.h"
#include "server/channel/reader.h"

namespace headrace::server {

// How far the producers have come.
struct Supply {
  uint32_t open_epoch = 0;
  bool ended = false;

  friend bool operator==(const Supply&, const Supply&) = default;
};

// Where a new consumer wants to start. Without an epoch, in the group's.
struct Start {
  std::optional<uint32_t> epoch;
  uint64_t round = 0;
};

// Deals one group's batches and endings to its consumers. With one lane any
// number of consumers share the batches; with several, each lane has at most
// one. Not thread-safe.
class Group {
 public:
  Group(std::string name, uint32_t lanes, Position start)
      : name_(std::move(name)), ledger_(lanes, start), seats_(lanes) {}

  // Attaches a new consumer. If this is a job starting again, the absent ranks go
  // back to the first round that not all had acknowledged. OUT_OF_RANGE if
  // `start` is in the past. A reader must leave before it is destroyed.
  absl::Status Join(Reader& reader, std::optional<Start> start);
  // Attaches a consumer that lost its connection. See v1.PopRequest.Resume.
  void Rejoin(Reader& reader, uint32_t epoch, Position acknowledged, std::span<const Handout> held);
  // What it has not acknowledged goes out again, flagged.
  void Leave(Reader& reader, bool failed);

  // What the reader gets next. Deal() hands that out, and says whether it is a repeat.
  std::optional<Handout> Peek(const Reader& reader, Supply supply) const;
  Handout Deal(Reader& reader, Handout next);

  // Counts are cumulative, and must not exceed reader.sent().
  void Take(Reader& reader, uint64_t count);
  void Acknowledge(Reader& reader, uint64_t count);
  // Takes back what the reader has not taken.
  void Rewind(Reader& reader);
  // Rewinds, then discards the rest of the reader's epoch.
  void SkipEpoch(Reader& reader);
  // Whether the reader should rewind, because another is starved or loads, or the group has
  // stopped.
  bool ShouldRewind(const Reader& reader, Supply supply) const;

  // Offers a round. See Ledger::AddRound().
  void AddRound(Position position, uint32_t lanes, Amount amount);
  // Visits the readers that what has changed since the last call may concern, and seldom any other.
  // For a shared lane's batches that is one idle reader, so each deal needs another call.
  void Rouse(Supply supply, absl::FunctionRef<void(const Reader&)> visit);
  void SetIdle(Reader& reader, bool idle);

  // Gives up every batch, present and future.
  void Stop();

  // Nothing is dealt while any reader is loading.
  void SetLoading(Reader& reader, bool loading);
  void SetWaiting(Reader& reader, bool waiting);
  // For a reader that has asked for a load.
  static void CountAsTrainer(Reader& reader);
  // Forgets every round, and counts all that its readers hold as acknowledged.
  void Restart(Position position);

  const std::string& name() const { return name_; }
  bool stopped() const { return stopped_; }
  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }
  std::span<Reader* const> readers(uint32_t lane) const { return seats_[lane].readers; }
  uint32_t lanes() const { return seats_.size(); }
  // The last consumer to join this lane, or 0.
  uint64_t latest_token(uint32_t lane) const { return seats_[lane].latest_token; }
  bool loading() const { return loading_ > 0; }
  // Whether its consumers have taken or skipped anything, since the daemon started or restarted it.
  bool HasRead(uint32_t lane) const { return seats_[lane].has_read; }
  bool AnyHasRead() const;
  // Whether another consumer has taken batches of its lane. That stays so until a restart.
  bool HasGaps(const Reader& reader) const { return reader.takes != seats_[reader.lane].takes; }
  // Whether that is so, or another has its lane too.
  bool Shared(const Reader& reader) const { return shared() || HasGaps(reader); }
  // Whether a reader waits for a batch that has yet to come. It, or a rank that it is in step with,
  // may keep others until then.
  bool HeldUp();
  // Whether every lane has taken all of its batches.
  bool HasTakenAll() const;

 private:
  struct Seat {
    std::vector<Reader*> readers;
    uint64_t latest_token = 0;
    enum class Exit { kNone, kClean, kComplete, kFailed } last_exit = Exit::kNone;
    uint64_t takes = 0;
    bool ever_taken = false;
    bool has_read = false;
    // Its last reader's leaving is counted in the others' `outlived`.
    bool outlived = false;
    // The next consumer to join here goes back to the first unsettled round.
    bool realign_on_join = false;
  };

  // What concerns all readers, and seldom changes.
  struct Outlook {
    bool loading = false;
    bool stopped = false;
    // These two are a shared lane's. Epochs before the first have nothing left but their ending.
    uint32_t first_unspent_epoch = 0;
    uint32_t last_offered_epoch = 0;

    friend bool operator==(const Outlook&, const Outlook&) = default;
  };

  void ForEachReader(absl::FunctionRef<void(Reader&)> visit);
  void RealignRanks();
  void Record(Reader& reader, Handout handout, Amount round);
  void AddToSeat(Reader& reader);
  // Only a group's one lane can be shared.
  bool shared() const { return seats_.front().readers.size() > 1; }
  uint32_t FirstUnspentEpoch(Supply supply) const;
  // The last epoch of a reader that wants more, and for which there is nothing.
  std::optional<uint32_t> LastStarvedEpoch(Supply supply) const;
  void RouseOneOfTheCrowd(Supply supply, absl::FunctionRef<void(const Reader&)> visit);

  std::string name_;
  Ledger ledger_;
  std::vector<Seat> seats_;
  bool stopped_ = false;
  int loading_ = 0;
  Crowd crowd_;
  Outlook outlook_;
  bool has_new_round_ = false;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_GROUP_H_
