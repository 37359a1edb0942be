#include "server/channel/admission.h"

#include <algorithm>
#include <utility>

#include "core/base/units.h"
#include "server/channel/options.h"

namespace headrace::server {
namespace {

constexpr uint64_t kBatchesPerTurn = 4;
// In a channel whose bytes alone bound it, small batches get turns of this size.
constexpr Amount kLongTurn = {64, 256 * kKiB};
// gRPC reads a socket until it is empty, and serves nobody else meanwhile. So a crowd, which may
// share one, is promised no more than this beyond a batch for each.
constexpr size_t kCrowd = 128;
constexpr uint64_t kCrowdCreditBytes = 32 * kMiB;

// The batches of `bytes` each that fit in an amount.
uint64_t CountIn(Amount amount, uint64_t bytes) {
  return std::min(amount.batches, amount.bytes / std::max<uint64_t>(bytes, 1));
}

bool WantsTopUp(const Account& account) { return account.ahead && !account.far_ahead; }

}  // namespace

void Admission::Open(Account& account) {
  accounts_.push_back(&account);
  by_slot_[account.slot] = &account;
  leads_known_ = false;
  account.on_grpc = true;
  ++on_grpc_;
}

void Admission::LeaveGrpc(Account& account) { on_grpc_ -= std::exchange(account.on_grpc, false); }

void Admission::Close(Account& account) {
  LeaveGrpc(account);
  GiveUp(account);
  EndUpload(account);
  std::erase(accounts_, &account);
  absl::erase_if(by_slot_, [&](const auto& entry) { return entry.second == &account; });
  changed_.Set(account, false);
  ReviewShares();
}

void Admission::Resize(uint64_t bytes) {
  capacity_.bytes = bytes;
  leads_known_ = false;
  ReviewShares();
}

void Admission::ReviewShares() {
  for (Account* account : accounts_) to_top_up_.Set(*account, WantsTopUp(*account));
}

void Admission::Ask(Account& account, uint64_t bytes, bool ahead, bool hungry) {
  GiveUp(account);
  account.hungry = hungry;
  account.hurried = false;
  account.batch_bytes = bytes;
  largest_bytes_ = std::max(largest_bytes_, bytes);
  account.in_line = true;
  account.ahead = ahead;
  File(account);
}

void Admission::GiveUp(Account& account) {
  reserved_ -= account.credit;
  account.credit = account.granted = {};
  account.batch_bytes = 0;
  account.in_line = account.earmarked = account.ahead = account.hungry = account.recalled = false;
  File(account);
}

bool Admission::Spend(Account& account, uint64_t bytes) {
  const Amount cost = {1, bytes};
  if (!account.credit.Covers(cost)) return false;
  account.credit -= cost;
  account.uploading += cost;
  account.batch_bytes = bytes;
  account.earmarked = false;
  uploading_ += cost;
  File(account);
  return true;
}

void Admission::EndUpload(Account& account) {
  reserved_ -= account.uploading;
  uploading_ -= account.uploading;
  account.uploading = {};
}

void Admission::Serve(Amount stored, absl::FunctionRef<bool()> stalled) {
  contended_ = false;
  ServeLine(stored, stalled);
}

void Admission::Serve(Amount stored, Turns& turns, uint32_t ranks,
                      absl::FunctionRef<bool()> stalled) {
  ReviewLeads(turns);
  const auto due = turns.due() == nullptr ? by_slot_.end() : by_slot_.find(turns.due()->slot);
  const Amount staged = turns.staged();
  if (staged.batches == 0) contended_ = false;
  if (due != by_slot_.end() && due->second->in_line) {
    const Amount wanted = {1, due->second->batch_bytes};
    if (!capacity_.Covers(stored + reserved_ + wanted) &&
        !(capacity_.Covers(stored - staged + wanted) && stalled())) {
      contended_ = true;
      recalling_ = false;
      return Recall(stored + wanted);
    }
    Admit(*due->second, 1);
  }
  // A rank may ask for its next batch before another has let go of its last.
  const uint64_t spare = CountIn(capacity_, largest_bytes_) >= 4 * ranks ? 2 * ranks : ranks;
  ServeLine(Most(stored, staged + Amount{spare, spare * largest_bytes_}), [] { return true; });
}

void Admission::ReviewLeads(Turns& turns) {
  const auto review = [&](Account& account) {
    const bool far_ahead = turns.FarAhead(account.slot, capacity_);
    if (far_ahead == account.far_ahead) return;
    lines_[std::exchange(account.far_ahead, far_ahead)].Set(account, false);
    File(account);
  };
  const bool took_all = turns.TakeChanged([&](uint32_t slot) {
    if (const auto found = by_slot_.find(slot); found != by_slot_.end()) review(*found->second);
  });
  if (std::exchange(leads_known_, true) && took_all) return;
  for (Account* account : accounts_) review(*account);
}

Account* Admission::First() const {
  return lines_[0].front() != nullptr ? lines_[0].front() : lines_[1].front();
}

void Admission::ServeLine(Amount stored, absl::FunctionRef<bool()> stalled) {
  recalling_ = false;
  while (First() != nullptr && !(contended_ && First()->far_ahead)) {
    Account& first = *First();
    const Amount wanted = {1, first.batch_bytes};
    if (!capacity_.Covers(stored + reserved_ + wanted)) return Recall(stored + wanted);
    const uint64_t turn = TurnOf(first);
    const uint64_t free = CountIn(capacity_ - stored - reserved_, first.batch_bytes);
    // Room comes free a few batches at a time, which would cut every long turn short.
    const bool mostly_stored = !capacity_.Covers(stored + stored);
    if (turn > kBatchesPerTurn && free < turn && mostly_stored && !first.hurried && !stalled())
      return;
    Admit(first, std::min(turn, free));
  }
  if (capacity_.Covers(stored + reserved_)) GrantAhead(capacity_ - stored - reserved_);
}

void Admission::Admit(Account& account, uint64_t batches) {
  account.in_line = false;
  account.earmarked = true;
  Grant(account, {batches, batches * account.batch_bytes});
}

std::optional<uint64_t> Admission::first_in_line() const {
  return First() != nullptr ? std::optional(First()->batch_bytes) : std::nullopt;
}

// Many producers that take turns at single batches spend more on the turns than on the batches.
uint64_t Admission::TurnOf(const Account& first) const {
  const bool alone = Line::After(first) == nullptr && lines_[!first.far_ahead].front() == nullptr;
  if (!first.hungry || alone) return 1;
  if (on_grpc_ > kCrowd && reserved_.bytes >= kCrowdCreditBytes) return 1;
  const uint64_t places = CountIn(capacity_, first.batch_bytes);
  const uint64_t long_turn = std::min(CountIn(kLongTurn, first.batch_bytes), places / 64);
  if (capacity_.batches >= kMaxCapacity && long_turn > kBatchesPerTurn) return long_turn;
  return std::clamp<uint64_t>(places / 4, 1, kBatchesPerTurn);
}

void Admission::Grant(Account& account, Amount amount) {
  account.credit += amount;
  account.granted += amount;
  reserved_ += amount;
  File(account);
}

void Admission::File(Account& account) {
  // Recalling room before its first use could pass it back and forth for ever.
  const bool holds = account.credit != Amount{} && !account.earmarked;
  holders_ += static_cast<size_t>(holds) - static_cast<size_t>(std::exchange(account.holds, holds));
  to_recall_.Set(account, holds && !account.recalled);
  to_top_up_.Set(account, WantsTopUp(account));
  lines_[account.far_ahead].Set(account, account.in_line);
  changed_.Set(account, true);
}

void Admission::Recall(Amount needed) {
  if (!capacity_.Covers(needed + uploading_)) return;
  recalling_ = holders_ > 0;
  while (Account* account = to_recall_.front()) {
    account->recalled = true;
    account->ahead = false;
    File(*account);
  }
}

void Admission::GrantAhead(Amount free) {
  const uint64_t sharers = accounts_.size();
  Amount shared = capacity_;
  if (on_grpc_ > kCrowd) shared.bytes = std::min(shared.bytes, kCrowdCreditBytes);
  for (Account* next = to_top_up_.front(); next != nullptr;) {
    Account* const account = std::exchange(next, to_top_up_.After(*next));
    const uint64_t size = std::max<uint64_t>(account->batch_bytes, 1);
    const uint64_t fair = CountIn(shared, size) / sharers;
    const uint64_t held = CountIn(account->credit, size);
    if (held > fair / 2 || fair == 0) {
      to_top_up_.Set(*account, false);
      continue;
    }
    const uint64_t count = std::min(CountIn(free, size) / sharers, fair - held);
    if (count == 0) return;
    // Credit left over from batches of other sizes counts towards the new total.
    const auto missing = [](uint64_t goal, uint64_t has) { return goal - std::min(goal, has); };
    Grant(*account, {missing(held + count, account->credit.batches),
                     missing((held + count) * size, account->credit.bytes)});
  }
}

}  // namespace headrace::server
