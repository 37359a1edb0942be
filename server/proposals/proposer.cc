#include "server/proposals/proposer.h"

#include <algorithm>

#include "core/base/status.h"

namespace headrace::server {
namespace {

// Constant once main() has begun.
std::vector<Proposer>& Registered() {
  static auto& proposers = *new std::vector<Proposer>;
  return proposers;
}

}  // namespace

absl::Status Lacks(absl::string_view input) { return FailedPrecondition("it needs ", input); }

bool RegisterProposer(Proposer proposer) {
  Registered().push_back(std::move(proposer));
  std::ranges::sort(Registered(), {}, &Proposer::name);
  return true;
}

const std::vector<Proposer>& BuiltInProposers() { return Registered(); }

}  // namespace headrace::server
