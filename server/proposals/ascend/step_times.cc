#include "server/proposals/ascend/step_times.h"

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "server/proposals/csv_table.h"

namespace headrace::server {
namespace {

constexpr size_t kMaxRanks = 100'000;

absl::StatusOr<double> Microseconds(const CsvRow& row, absl::string_view title) {
  HEADRACE_ASSIGN_OR_RETURN(const size_t column, row.Require(title));
  HEADRACE_ASSIGN_OR_RETURN(const double value, row.Number(column));
  if (value < 0 || value > 1e15)
    return row.Error(absl::StrCat(Quote(title), " is not a possible time"));
  return value;
}

class Totals {
 public:
  absl::Status Add(const CsvRow& row) {
    HEADRACE_ASSIGN_OR_RETURN(const double computing, Microseconds(row, "Computing"));
    HEADRACE_ASSIGN_OR_RETURN(const double exposed,
                              Microseconds(row, "Communication(Not Overlapped)"));
    HEADRACE_ASSIGN_OR_RETURN(const double communication, Microseconds(row, "Communication"));
    HEADRACE_ASSIGN_OR_RETURN(const double free, Microseconds(row, "Free"));
    computing_ += computing;
    exposed_ += exposed;
    communication_ += communication;
    free_ += free;
    // A row with no step stands for the whole profile, however many steps that had.
    const std::optional<size_t> step = row.Find("Step");
    if (step && !row.Text(*step).empty()) ++steps_;
    return absl::OkStatus();
  }

  RankProfile Describe(uint32_t rank, const ProfileFile& file) const {
    RankProfile profile = {.rank = rank, .source = file.name};
    const double total = computing_ + exposed_ + free_;
    if (total == 0) return profile;
    profile.figures = {.compute_pct = 100 * computing_ / total,
                       .exposed_communication_pct = 100 * exposed_ / total,
                       .device_idle_pct = 100 * free_ / total,
                       .communication_pct = 100 * communication_ / total};
    if (steps_ > 0) {
      profile.figures.steps = steps_;
      profile.figures.step_ms = total / steps_ / 1000;
    }
    return profile;
  }

 private:
  double computing_ = 0, exposed_ = 0, communication_ = 0, free_ = 0;
  uint32_t steps_ = 0;
};

}  // namespace

absl::StatusOr<RankProfile> ReadRankStepTimes(const ProfileFile& file,
                                              const std::atomic<bool>& cancelled) {
  Totals totals;
  HEADRACE_RETURN_IF_ERROR(
      ReadCsv(file, "Computing", cancelled, [&](const CsvRow& row) { return totals.Add(row); }));
  return totals.Describe(0, file);
}

absl::StatusOr<std::vector<RankProfile>> ReadClusterStepTimes(const ProfileFile& file,
                                                              const std::atomic<bool>& cancelled) {
  std::map<uint32_t, Totals> totals;
  HEADRACE_RETURN_IF_ERROR(
      ReadCsv(file, "Computing", cancelled, [&](const CsvRow& row) -> absl::Status {
        HEADRACE_ASSIGN_OR_RETURN(const size_t type, row.Require("Type"));
        HEADRACE_ASSIGN_OR_RETURN(const size_t index, row.Require("Index"));
        if (!absl::EqualsIgnoreCase(row.Text(type), "rank")) return absl::OkStatus();
        HEADRACE_ASSIGN_OR_RETURN(const double rank, row.Number(index));
        if (rank < 0 || rank >= kMaxRanks || rank != static_cast<uint32_t>(rank)) {
          return row.Error(
              absl::StrCat(Quote(row.Text(index)), " is not a rank below ", kMaxRanks));
        }
        return totals[static_cast<uint32_t>(rank)].Add(row);
      }));
  if (totals.empty()) return InvalidArgument(file.name, " has no row of the type \"rank\"");
  std::vector<RankProfile> ranks;
  for (const auto& [rank, sums] : totals) ranks.push_back(sums.Describe(rank, file));
  return ranks;
}

}  // namespace headrace::server
