// Producers and consumers that use a channel as a queue, and are judged by what it delivers.

#include "core/base/status.h"
#include "tests/sim/jobs.h"
#include "tests/sim/queue_clients.h"

namespace headrace::sim {
namespace {

using std::chrono::milliseconds;

// A base, so that it is there before the World.
struct QueuePlan {
  explicit QueuePlan(bool trace) : checker_(drawn_, trace) {}

  const Scenario drawn_ = Scenario::Draw(Scheduler::Get());
  Checker checker_;
};

class QueueJob final : QueuePlan, public World {
 public:
  QueueJob(const std::filesystem::path& folder, bool trace)
      : QueuePlan(trace),
        World(drawn_, checker_, folder,
              [this](auto&, auto sequence, auto& payload, auto&) {
                checker_.Accepted(sequence, payload);
              }),
        restarts_(scenario_.options.groups_size()) {}

 private:
  void StartJob() override {
    for (uint32_t i = 0; i < scenario_.options.producers(); ++i)
      Supervise([=, this] { SuperviseProducer(i); });
    for (uint32_t group = 0; group < restarts_.size(); ++group) {
      for (uint32_t rank = 0; rank < scenario_.options.ranks(); ++rank) {
        for (uint32_t i = 0; i < scenario_.consumers; ++i)
          Supervise([=, this] { SuperviseConsumer(group, rank, i); });
      }
    }
  }

  void Inspect(server::Channel& channel) override { checker_.Inspect(channel); }

  void WillKillJob(uint32_t group) override { restarts_[group] = static_cast<int>(faults_) + 1; }

  bool WillRestartDaemon() override {
    if (scenario_.options.durable()) return true;
    // Losing the channel ends the job, and with it the test of all else.
    if (!scheduler_.OneIn(3)) return false;
    checker_.WillLoseChannel();
    return true;
  }

  void BeforeDaemonStarts() override {
    if (scenario_.options.durable()) checker_.WillRecoverChannel();
  }

  // These start an application again, as a scheduler would, until its work is done.
  void SuperviseProducer(uint32_t index) {
    for (int life = 0; !checker_.lost(); ++life) {
      const absl::Status status = Live(absl::StrCat("producer ", index, " #", life), std::nullopt,
                                       [&] { return Produce(scenario_, checker_, index); });
      const bool over = checker_.finishing(index) || checker_.aborting();
      if (status.ok() || (over && ReasonOf(status) == Reason::kChannelClosed)) return;
      CheckExcusable(status, life);
    }
  }

  void SuperviseConsumer(uint32_t group, uint32_t rank, uint32_t index) {
    const std::string name = absl::StrCat("consumer ", group, ".", rank, ".", index);
    int restart = 0;
    for (int life = 0; !checker_.lost(); ++life) {
      while (scenario_.orderly && HasGhosts()) scheduler_.Sleep(milliseconds(20));
      Checker::Reader reader = {group, rank};
      const bool even =
          scenario_.options.ranks() > 1 && scenario_.options.remainder() != v1::REMAINDER_KEEP;
      if (std::exchange(restart, restarts_[group]) != restarts_[group] && scenario_.orderly && even)
        reader.restart = restart;
      const absl::Status status = Live(absl::StrCat(name, " #", life), group,
                                       [&] { return Consume(scenario_, checker_, reader); });
      if (status.ok() && checker_.HasDealtWithAll(group, rank)) return;
      if (!status.ok()) CheckExcusable(status, life);
    }
  }

  void CheckExcusable(const absl::Status& status, int life) {
    // The attachment of an earlier life may be overtaken by this one's.
    const bool overtaken = life > 0 && ReasonOf(status) == Reason::kReplaced;
    const bool lost = checker_.lost() && (absl::IsDataLoss(status) || absl::IsNotFound(status));
    if (!absl::IsCancelled(status) && !absl::IsUnavailable(status) && !overtaken && !lost)
      checker_.Fail(
          absl::StrCat("an application got an error that no fault explains: ", status.ToString()));
  }

  // For each group, the number of the fault that last killed all of it.
  std::vector<int> restarts_;
};

}  // namespace

std::unique_ptr<World> NewQueueJob(const std::filesystem::path& folder, bool trace) {
  return std::make_unique<QueueJob>(folder, trace);
}

}  // namespace headrace::sim
