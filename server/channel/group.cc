#include "server/channel/group.h"

#include <algorithm>

#include "server/channel/options.h"

namespace headrace::server {
namespace {

using Kind = Handout::Kind;

// Endings take no room in the channel, so they need a bound of their own.
constexpr size_t kMaxOutstanding = 2 * kMaxCapacity;

bool HasRoom(const Reader& reader, bool shared) {
  if (reader.outstanding.size() >= kMaxOutstanding) return false;
  if (reader.untaken() == 0) return true;
  return !shared &&
         (reader.untaken() < reader.prefetch || reader.untaken_bytes < reader.prefetch_bytes);
}

uint64_t BytesPerBatch(Amount round) { return round.bytes / std::max<uint64_t>(round.batches, 1); }

void Forget(Reader& reader, Amount round) {
  reader.held -= round;
  if (round.batches > 0) --reader.held_batches;
}

}  // namespace

absl::Status Group::Join(Reader& reader, std::optional<Start> start) {
  const auto exited = [](const Seat& seat) { return seat.last_exit != Seat::Exit::kNone; };
  const auto failed = [](const Seat& seat) { return seat.last_exit == Seat::Exit::kFailed; };
  if (std::all_of(seats_.begin(), seats_.end(), exited) ||
      std::any_of(seats_.begin(), seats_.end(), failed)) {
    RealignRanks();
  }
  Seat& seat = seats_[reader.lane];
  if (std::exchange(seat.realign_on_join, false) || start) ledger_.Reopen(reader.lane);
  if (start) {
    const Position next = ledger_.NextFor(reader.lane);
    const Position wanted = {start->epoch.value_or(next.epoch), start->round};
    if (wanted < next) {
      return absl::OutOfRangeError(absl::StrCat(
          "cannot start at ", wanted.ToString(), ": the group has acknowledged everything before ",
          next.ToString(), ". To go back, save state_dict() and call load_state_dict()"));
    }
    ledger_.Skip(reader.lane, {}, wanted);
    seat.has_read |= wanted > next;
  }
  reader.epoch = ledger_.NextFor(reader.lane).epoch;
  AddToSeat(reader);
  seat.latest_token = reader.token;
  seat.outlived = false;
  return absl::OkStatus();
}

void Group::Rejoin(Reader& reader, uint32_t epoch, Position acknowledged,
                   std::span<const Handout> held) {
  for (const Handout& handout : held) {
    const auto loan = handout.kind == Kind::kBatch
                          ? ledger_.Lend(handout.position, reader.lane, reader.token)
                          : std::nullopt;
    Record(reader, handout, loan ? loan->round : Amount{});
  }
  Take(reader, reader.sent());
  // One rank's acknowledgements can be taken back, but not those that settled a round.
  if (seats_.size() > 1) ledger_.Skip(reader.lane, {}, acknowledged);
  ledger_.Unsee(reader.lane, reader.token);
  reader.epoch = epoch;
  Seat& seat = seats_[reader.lane];
  if (std::exchange(seat.outlived, false)) {
    ForEachReader([](Reader& other) { other.outlived -= other.outlived > 0; });
  }
  AddToSeat(reader);
}

void Group::AddToSeat(Reader& reader) {
  Seat& seat = seats_[reader.lane];
  seat.readers.push_back(&reader);
  seat.ever_taken = true;
  seat.last_exit = Seat::Exit::kNone;
  reader.takes = seat.takes;
  crowd_.Update(reader);
}

void Group::Leave(Reader& reader, bool failed) {
  for (const Reader::Outstanding& item : reader.outstanding) {
    if (item.round.batches > 0) ledger_.Return(item.handout.position, reader.lane, /*seen=*/true);
  }
  Seat& seat = seats_[reader.lane];
  std::erase(seat.readers, &reader);
  crowd_.Remove(reader);
  SetLoading(reader, false);
  seat.outlived = seats_.size() > 1 && reader.outlived == 0;
  if (seat.outlived) ForEachReader([](Reader& other) { ++other.outlived; });
  const bool complete = reader.at_end && reader.outstanding.empty();
  seat.last_exit = failed     ? Seat::Exit::kFailed
                   : complete ? Seat::Exit::kComplete
                              : Seat::Exit::kClean;
  // A job in which some rank never came has not run. A failed rank goes back sooner, when any rank
  // joins, or the others could settle its rounds before it returns.
  seat.realign_on_join = !failed && !std::ranges::all_of(seats_, &Seat::ever_taken);
}

std::optional<Handout> Group::Peek(const Reader& reader, Supply supply) const {
  if (loading_ > 0 || reader.at_end || !HasRoom(reader, shared())) return std::nullopt;
  const Position here = {reader.epoch, 0};
  if (stopped_) return Handout{Kind::kEndOfData, here};
  if (const auto ready = ledger_.FirstReady(reader.lane); ready && ready->epoch <= reader.epoch) {
    const auto would_get_it = [&](uint32_t epoch) { return epoch >= ready->epoch; };
    if (shared() && !reader.wants() && crowd_.waiting().FindLast(would_get_it)) return std::nullopt;
    return Handout{Kind::kBatch, *ready};
  }
  // While a peer could still hand a batch back, an ending would be premature.
  if (shared() && (!reader.wants() || FirstUnspentEpoch(supply) <= reader.epoch))
    return std::nullopt;
  if (reader.epoch < supply.open_epoch) return Handout{Kind::kEndOfEpoch, here};
  if (supply.ended) return Handout{Kind::kEndOfData, here};
  return std::nullopt;
}

Handout Group::Deal(Reader& reader, Handout next) {
  Amount round;
  if (next.kind == Kind::kBatch) {
    const Ledger::Loan loan = *ledger_.Lend(next.position, reader.lane, reader.token);
    next.redelivered = loan.repeat;
    round = loan.round;
  }
  Record(reader, next, round);
  if (reader.prefetch == 0) Take(reader, reader.sent());
  return next;
}

void Group::Take(Reader& reader, uint64_t count) {
  if (reader.taken >= count) return;
  Seat& seat = seats_[reader.lane];
  seat.has_read = true;
  ++seat.takes;
  ++reader.takes;
  for (; reader.taken < count; ++reader.taken) {
    reader.untaken_bytes -=
        BytesPerBatch(reader.outstanding[reader.taken - reader.acknowledged].round);
  }
  crowd_.Update(reader);
}

void Group::Acknowledge(Reader& reader, uint64_t count) {
  Take(reader, count);
  const auto occupied = [](const Seat& seat) { return !seat.readers.empty(); };
  if (reader.outlived > 0 && !loading() && reader.acknowledged < count &&
      std::ranges::all_of(seats_, occupied))
    reader.outlived = 0;
  for (; reader.acknowledged < count; ++reader.acknowledged) {
    const auto& [handout, round] = reader.outstanding.front();
    if (round.batches > 0) ledger_.Acknowledge(handout.position, reader.lane);
    if (handout.kind == Kind::kEndOfEpoch) ledger_.Pass(reader.lane, handout.position.NextEpoch());
    Forget(reader, round);
    reader.outstanding.pop_front();
  }
}

void Group::Rewind(Reader& reader) {
  while (reader.untaken() > 0) {
    const auto& [handout, round] = reader.outstanding.back();
    if (round.batches > 0) ledger_.Return(handout.position, reader.lane, /*seen=*/false);
    if (handout.kind == Kind::kEndOfEpoch) reader.epoch = handout.position.epoch;
    if (handout.kind == Kind::kEndOfData) reader.at_end = false;
    Forget(reader, round);
    reader.outstanding.pop_back();
  }
  reader.untaken_bytes = 0;
  crowd_.Update(reader);
}

void Group::SkipEpoch(Reader& reader) {
  Rewind(reader);
  if (reader.epoch >= kMaxEpoch) return;
  const Position here = {reader.epoch, 0};
  ledger_.Skip(reader.lane, here, here.NextEpoch());
  ++reader.epoch;
  crowd_.Update(reader);
}

bool Group::ShouldRewind(const Reader& reader, Supply supply) const {
  if (reader.untaken() == 0) return false;
  if (loading_ > 0) return true;
  const Handout& first = reader.first_untaken();
  if (stopped_) return first.kind != Kind::kEndOfData;
  return shared() && LastStarvedEpoch(supply) >= first.position.epoch;
}

void Group::AddRound(Position position, uint32_t lanes, Amount amount) {
  ledger_.AddRound(position, lanes, amount);
  has_new_round_ = true;
}

void Group::Rouse(Supply supply, absl::FunctionRef<void(const Reader&)> visit) {
  Outlook outlook = {loading(), stopped_};
  if (shared()) {
    const std::optional<Position> ready = ledger_.FirstReady(0);
    outlook.first_unspent_epoch = FirstUnspentEpoch(supply);
    outlook.last_offered_epoch = ready ? ready->epoch : outlook_.last_offered_epoch;
  }
  const bool has_new_round = std::exchange(has_new_round_, false);
  if (std::exchange(outlook_, outlook) != outlook) {
    ForEachReader([&](Reader& reader) {
      crowd_.Update(reader);
      visit(reader);
    });
  } else if (shared()) {
    RouseOneOfTheCrowd(supply, visit);
  } else if (has_new_round) {
    ForEachReader(visit);
  }
}

void Group::RouseOneOfTheCrowd(Supply supply, absl::FunctionRef<void(const Reader&)> visit) {
  if (const std::optional<uint32_t> starved = LastStarvedEpoch(supply)) {
    Crowd::Resting& holding = crowd_.resting(Reader::Rest::kHolding);
    for (Reader* next = holding.front(); next != nullptr;) {
      Reader& reader = *std::exchange(next, Crowd::Resting::After(*next));
      if (reader.first_untaken().position.epoch > *starved) continue;
      holding.Set(reader, false);
      visit(reader);
    }
  }
  const std::optional<Position> ready = ledger_.FirstReady(0);
  if (!ready) return;
  const bool awaited =
      crowd_.waiting().FindLast([&](uint32_t epoch) { return epoch >= ready->epoch; }).has_value();
  for (const Reader::Rest rest : {Reader::Rest::kWanting, Reader::Rest::kRoomy}) {
    // One that cannot have this batch has no other before the outlook or its own state changes.
    while (const Reader* reader = crowd_.resting(rest).PopFront()) {
      if (Peek(*reader, supply)) return visit(*reader);
    }
    if (awaited) return;
  }
}

void Group::SetIdle(Reader& reader, bool idle) {
  reader.idle = idle;
  crowd_.Update(reader);
}

void Group::Stop() {
  stopped_ = true;
  ledger_.SettleAll();
}

void Group::SetLoading(Reader& reader, bool loading) {
  loading_ += static_cast<int>(loading) - static_cast<int>(std::exchange(reader.loading, loading));
}

void Group::SetWaiting(Reader& reader, bool waiting) {
  reader.waiting = waiting && reader.untaken() == 0 && !reader.at_end;
  crowd_.Update(reader);
}

void Group::CountAsTrainer(Reader& reader) {
  reader.exclusive = true;
  reader.outlived = 0;
}

void Group::Restart(Position position) {
  ledger_ = Ledger(seats_.size(), position);
  stopped_ = false;
  for (Seat& seat : seats_) seat.has_read = seat.realign_on_join = false;
  ForEachReader([&](Reader& reader) {
    reader.acknowledged = reader.taken = reader.sent();
    reader.untaken_bytes = 0;
    reader.outstanding.clear();
    reader.held = {};
    reader.held_batches = 0;
    reader.epoch = position.epoch;
    reader.at_end = false;
    reader.takes = seats_[reader.lane].takes;
    crowd_.Update(reader);
  });
}

bool Group::AnyHasRead() const { return std::ranges::any_of(seats_, &Seat::has_read); }

bool Group::HeldUp() {
  if (lanes() == 1) return crowd_.wanting().first() && !ledger_.FirstReady(0);
  // Only a reader's own acts empty its lane, and each of those puts it back.
  for (Crowd::Wanters& wanters = crowd_.wanters(); wanters.front() != nullptr; wanters.PopFront()) {
    if (!ledger_.FirstReady(wanters.front()->lane)) return true;
  }
  return false;
}

bool Group::HasTakenAll() const {
  if (crowd_.untaken().first()) return false;
  for (uint32_t lane = 0; lane < lanes(); ++lane) {
    if (ledger_.FirstReady(lane)) return false;
  }
  return true;
}

void Group::ForEachReader(absl::FunctionRef<void(Reader&)> visit) {
  for (Seat& seat : seats_) {
    for (Reader* reader : seat.readers) visit(*reader);
  }
}

void Group::RealignRanks() {
  for (uint32_t lane = 0; lane < seats_.size(); ++lane) {
    Seat& seat = seats_[lane];
    if (!seat.readers.empty()) continue;
    // A rank that has read everything may never be back, and must not hold the channel open.
    if (std::exchange(seat.last_exit, Seat::Exit::kNone) == Seat::Exit::kComplete) {
      seat.realign_on_join = true;
    } else if (!seat.realign_on_join) {
      ledger_.Reopen(lane);
    }
  }
}

void Group::Record(Reader& reader, Handout handout, Amount round) {
  if (handout.kind == Kind::kEndOfEpoch) ++reader.epoch;
  if (handout.kind == Kind::kEndOfData) reader.at_end = true;
  reader.outstanding.push_back({handout, round});
  reader.held += round;
  if (round.batches > 0) ++reader.held_batches;
  reader.untaken_bytes += BytesPerBatch(round);
  reader.waiting = false;
  crowd_.Update(reader);
}

uint32_t Group::FirstUnspentEpoch(Supply supply) const {
  const std::optional<Position> ready = ledger_.FirstReady(0);
  return std::min({ready ? ready->epoch : UINT32_MAX, crowd_.untaken().first().value_or(UINT32_MAX),
                   supply.ended ? UINT32_MAX : supply.open_epoch});
}

std::optional<uint32_t> Group::LastStarvedEpoch(Supply supply) const {
  const std::optional<Position> ready = ledger_.FirstReady(0);
  const uint32_t unspent = FirstUnspentEpoch(supply);
  return crowd_.wanting().FindLast(
      [&](uint32_t epoch) { return epoch >= unspent && !(ready && ready->epoch <= epoch); });
}

}  // namespace headrace::server
