#include "absl/strings/str_cat.h"
#include "server/proposals/mindspore/judging.h"
#include "server/proposals/proposer.h"

namespace headrace::server::mindspore {
namespace {

RankFindings Judge(const RankProfile& rank) {
  const Input<Advice>& advice = rank.mindspore->advice;
  if (!advice) return std::nullopt;
  if (!advice->ok()) return advice->status();
  if ((*advice)->text.empty()) return std::vector<Finding>();
  return std::vector<Finding>{
      {.id = "compute.msadvisor",
       .title = "msadvisor has recommendations",
       .evidence = (*advice)->text,
       .action = absl::StrCat("Read them in full in ", (*advice)->file, ".")}};
}

Findings Propose(const Profile& profile, const Thresholds&) {
  return JudgeRanks(profile, "msadvisor/device_*/recommendation/*.json in a MindSpore profile",
                    Judge);
}

const bool kRegistered = RegisterProposer(
    {"msadvisor", "Passes on the newest recommendations of Ascend's msadvisor", &Propose});

}  // namespace
}  // namespace headrace::server::mindspore
