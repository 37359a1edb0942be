#include <cmath>

#include "absl/strings/str_cat.h"
#include "server/proposals/mindspore/judging.h"
#include "server/proposals/proposer.h"

namespace headrace::server::mindspore {
namespace {

void DescribeQueues(const Queue* host, const Queue* device, const Thresholds& thresholds,
                    Finding& finding) {
  if (host) {
    const double empty_pct = std::ceil(Percent(host->empty, host->samples));
    finding.evidence =
        absl::StrCat("The host queue was empty in ", host->empty, " of ", host->samples,
                     " samples (", Pct(empty_pct), ", against a limit of ",
                     Pct(thresholds.queue_empty_pct), ") and full in ", host->full, ".");
    finding.figures = {{"host_queue_empty_pct", empty_pct},
                       {"threshold_pct", thresholds.queue_empty_pct},
                       {"host_queue_samples", static_cast<double>(host->samples)},
                       {"host_queue_empty_samples", static_cast<double>(host->empty)},
                       {"host_queue_full_samples", static_cast<double>(host->full)}};
  }
  if (device) {
    absl::StrAppend(&finding.evidence, host ? " " : "", "The device queue was empty in ",
                    device->empty, " of ", device->samples, " samples.");
    finding.figures.push_back({"device_queue_samples", static_cast<double>(device->samples)});
    finding.figures.push_back({"device_queue_empty_samples", static_cast<double>(device->empty)});
  }
}

std::optional<Finding> FindEmptyQueue(const RankProfile& rank, const Thresholds& thresholds) {
  const Queue* host = IfSampled(rank.mindspore->host_queue);
  const Queue* device = IfSampled(rank.mindspore->device_queue);
  const bool device_starved = device && IsStarved(*device, thresholds);
  bool causes_gap = device_starved;
  Finding finding;
  if (host && IsStarved(*host, thresholds)) {
    finding = {.id = "input.host_queue_empty",
               .title = "Data is prepared more slowly than it is used",
               .action =
                   "Raise num_parallel_workers on the pipeline's slowest operator, cache what does "
                   "not change "
                   "between epochs, or prepare the data offline as MindRecord."};
    // A device that always finds a batch does not wait for one.
    causes_gap = !device || device->empty > 0;
  } else if (host && device && device->empty > 0) {
    finding = {.id = "transfer.device_queue_empty",
               .title = "Batches are ready on the host, but reach the device late",
               .action =
                   "Send fewer bytes: keep the data as uint8 or float16 and cast it on the device, "
                   "and drop the "
                   "columns that the network does not read."};
  } else if (device_starved) {
    finding = {.id = "input.device_queue_empty",
               .title = "The device often finds no batch waiting",
               .action =
                   "Profile with data_process=True and include device_queue_profiling_*.txt, which "
                   "tells slow "
                   "preparation from slow transfer."};
  } else {
    return std::nullopt;
  }
  DescribeQueues(host, device, thresholds, finding);
  if (causes_gap) ChargeGap(rank, thresholds, finding);
  return finding;
}

Finding BusyCpu(const CpuUse& cpu, const Thresholds& thresholds) {
  return {
      .id = "host.cpu_busy",
      .title = "The host has little CPU to spare",
      .evidence = absl::StrCat("Its ", cpu.processors > 1 ? absl::StrCat(cpu.processors, " ") : "",
                               "processors were ", Pct(cpu.busy_pct), " busy, against a limit of ",
                               Pct(thresholds.cpu_busy_pct), "."),
      .action =
          "More workers will help little. Make the transforms cheaper, do them offline or on the "
          "device, or "
          "move other processes off this host.",
      .figures = {{"cpu_busy_pct", cpu.busy_pct}, {"threshold_pct", thresholds.cpu_busy_pct}}};
}

RankFindings Judge(const RankProfile& rank, const Thresholds& thresholds) {
  const MindSporeRank& files = *rank.mindspore;
  // Both rules rest on it: it also says which CPU samples count.
  absl::Status failure = FailureOf(files.host_queue);
  if (!failure.ok()) return failure;

  std::vector<Finding> findings;
  if (auto queue = FindEmptyQueue(rank, thresholds)) findings.push_back(*std::move(queue));
  const CpuUse* cpu = IfRead(files.cpu);
  if (cpu && cpu->busy_pct > thresholds.cpu_busy_pct) findings.push_back(BusyCpu(*cpu, thresholds));

  failure.Update(FailureOf(files.device_queue));
  failure.Update(FailureOf(files.cpu));
  if (findings.empty() && !failure.ok()) return failure;
  if (!cpu && !IfSampled(files.host_queue) && !IfSampled(files.device_queue)) return std::nullopt;
  return findings;
}

Findings Propose(const Profile& profile, const Thresholds& thresholds) {
  return JudgeRanks(
      profile,
      "MindSpore's samples of a data queue or of CPU use, such as device_queue_profiling_*.txt",
      [&](const RankProfile& rank) { return Judge(rank, thresholds); });
}

const bool kRegistered = RegisterProposer(
    {"minddata", "MindSpore data queues that run empty, and a busy host", &Propose});

}  // namespace
}  // namespace headrace::server::mindspore
