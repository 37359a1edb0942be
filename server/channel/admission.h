#ifndef HEADRACE_SERVER_CHANNEL_ADMISSION_H_
#define HEADRACE_SERVER_CHANNEL_ADMISSION_H_

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "server/base/chain.h"
#include "server/channel/amount.h"
#include "server/channel/turns.h"

namespace headrace::server {

class Member;

// One producer's share of a channel's room. Only Admission changes it.
struct Account {
  // Its producer's, from before it is opened.
  uint32_t slot = 0;
  Member* member = nullptr;

  bool on_grpc = false;
  Amount credit;     // Promised to it and not yet spent.
  Amount uploading;  // Spent on the batch that is arriving.
  Amount granted;    // All credit since it last asked.
  uint64_t batch_bytes = 0;
  bool in_line = false;
  bool earmarked = false;  // It was granted what it asked for and has yet to spend it.
  bool ahead = false;      // It is given credit before it asks.
  bool hungry = false;     // It spent all that its last turn brought.
  bool hurried = false;    // It takes a shorter turn rather than wait.
  bool recalled = false;   // It should give its credit up.
  bool holds = false;      // It has credit that could be recalled.
  bool far_ahead = false;  // See Turns.
  ChainLink<Account> line_link;
  ChainLink<Account> changed_link;
  ChainLink<Account> recall_link;
  ChainLink<Account> top_up_link;
};

// Admits whole batches, first come, first served. Credit is a real reservation,
// so a batch that was sent on credit never waits. Not thread-safe.
class Admission {
 public:
  explicit Admission(Amount capacity) : capacity_(capacity) {}

  Amount capacity() const { return capacity_; }
  void Resize(uint64_t bytes);

  // An account must be closed before it is destroyed.
  void Open(Account& account);
  void Close(Account& account);
  // Its batches come over a link, which the daemon reads fairly however much there is.
  void LeaveGrpc(Account& account);

  // Gives up the account's credit and joins the line for one batch. With `ahead`
  // it is afterwards kept in credit for more of that size, while nobody waits.
  // A `hungry` one gets several at once, even though others wait.
  void Ask(Account& account, uint64_t bytes, bool ahead, bool hungry = false);
  // If it heads the line, it stops waiting for a whole long turn, as nobody may be about to free
  // the rest. Returns whether that is news.
  bool Hurry(Account& account) {
    return First() == &account && !std::exchange(account.hurried, true);
  }
  // Gives up its credit and its place in the line.
  void GiveUp(Account& account);

  // Starts an upload if the account's credit covers it.
  bool Spend(Account& account, uint64_t bytes);
  void EndUpload(Account& account);

  // Grants what now fits beside `stored`, and recalls credit that is in the way.
  // A long turn waits until all of it fits, unless the consumers are `stalled`.
  void Serve(Amount stored, absl::FunctionRef<bool()> stalled);
  // The same in a fixed order. The producer whose turn it is comes first, and the others leave room
  // for a round or two. Should that not do, as when a batch is larger than any before, it gets room
  // beyond the capacity if the consumers are `stalled`.
  void Serve(Amount stored, Turns& turns, uint32_t ranks, absl::FunctionRef<bool()> stalled);

  // The next account that has changed since it was last returned, or null.
  const Account* TakeChanged() { return changed_.PopFront(); }

  size_t accounts() const { return accounts_.size(); }
  uint64_t largest_bytes() const { return largest_bytes_; }
  Amount reserved() const { return reserved_; }
  // The size of the batch at the head of the line.
  std::optional<uint64_t> first_in_line() const;
  // Whether the line will move once recalled credit is back.
  bool recalling() const { return recalling_; }

 private:
  using Line = Chain<Account, &Account::line_link>;

  void ReviewLeads(Turns& turns);
  // Null if nobody waits.
  Account* First() const;
  void ServeLine(Amount stored, absl::FunctionRef<bool()> stalled);
  void Admit(Account& account, uint64_t batches);
  uint64_t TurnOf(const Account& first) const;
  void Grant(Account& account, Amount amount);
  // Follows every change to an account.
  void File(Account& account);
  void ReviewShares();
  void Recall(Amount needed);
  void GrantAhead(Amount free);

  Amount capacity_;
  Amount reserved_;
  std::vector<Account*> accounts_;
  absl::flat_hash_map<uint32_t, Account*> by_slot_;
  // Those that are far ahead have the second, and go last.
  std::array<Line, 2> lines_;
  bool leads_known_ = false;
  Amount uploading_;
  size_t holders_ = 0;
  size_t on_grpc_ = 0;
  Chain<Account, &Account::changed_link> changed_;
  Chain<Account, &Account::recall_link> to_recall_;
  // Those that are `ahead`, and neither far ahead nor known to have their share.
  Chain<Account, &Account::top_up_link> to_top_up_;
  bool recalling_ = false;
  uint64_t largest_bytes_ = 0;
  // The producer whose turn it was has had to wait, so those that are far ahead must hold back.
  bool contended_ = false;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_ADMISSION_H_
