#include "server/proposals/mindspore/judging.h"
#include "server/proposals/proposer.h"

namespace headrace::server::mindspore {
namespace {

Findings Propose(const Profile& profile, const Thresholds&) {
  return JudgeRanks(profile, "a MindSpore profile", [](const RankProfile&) -> RankFindings {
    return std::vector<Finding>{
        {.id = "compute.tutorial",
         .title = "Further reading",
         .evidence = "This pointer comes with every MindSpore profile; it is not a fault.",
         .action = "For the timeline and the operator tables, see the performance profiling "
                   "tutorial in MindSpore's documentation."}};
  });
}

const bool kRegistered =
    RegisterProposer({"common", "Points to MindSpore's profiling tutorial", &Propose});

}  // namespace
}  // namespace headrace::server::mindspore
