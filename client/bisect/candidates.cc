#include "client/bisect/candidates.h"

#include <fnmatch.h>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {
namespace {

constexpr std::pair<const char*, v1::PassSection> kSections[] = {
    {"graph", v1::PASS_SECTION_GRAPH},
    {"ub", v1::PASS_SECTION_UB},
    {"inductor", v1::PASS_SECTION_INDUCTOR},
};

bool Matches(const std::string& pattern, const v1::PassInfo& pass) {
  for (const auto& [word, section] : kSections) {
    if (absl::EqualsIgnoreCase(pattern, word)) return pass.section() == section;
  }
  const auto fits = [&](const std::string& name) {
    return !name.empty() && fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  };
  return fits(pass.name()) || fits(pass.cann_name()) ||
         (pass.has_code() && pattern == std::to_string(pass.code()));
}

absl::Status CheckMatchesAny(const std::string& pattern, const v1::ListPassesResponse& listed) {
  std::vector<std::string> known;
  for (const v1::PassDecision& pass : listed.passes()) {
    if (Matches(pattern, pass.info())) return absl::OkStatus();
    known.push_back(pass.info().name());
    if (!pass.info().cann_name().empty()) known.push_back(pass.info().cann_name());
  }
  for (const auto& section : kSections) known.emplace_back(section.first);
  return Annotate(UnknownName("pass", absl::StrReplaceAll(pattern, {{"*", ""}}), known),
                  absl::StrCat("--only ", Quote(pattern), " matches nothing"));
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SelectCandidates(
    const v1::ListPassesResponse& listed, const std::vector<std::string>& patterns) {
  std::vector<std::string> included;
  std::vector<std::string> excluded;
  for (const std::string& given : patterns) {
    absl::string_view pattern = absl::StripAsciiWhitespace(given);
    std::vector<std::string>& side = absl::ConsumePrefix(&pattern, "!") ? excluded : included;
    HEADRACE_RETURN_IF_ERROR(CheckMatchesAny(side.emplace_back(pattern), listed));
  }
  std::vector<std::string> candidates;
  for (const v1::PassDecision& pass : listed.passes()) {
    const auto matches = [&](const std::string& pattern) { return Matches(pattern, pass.info()); };
    if (pass.enabled() && (included.empty() || absl::c_any_of(included, matches)) &&
        absl::c_none_of(excluded, matches)) {
      candidates.push_back(pass.info().name());
    }
  }
  if (!candidates.empty()) return candidates;
  return FailedPrecondition("there are no candidates: every pass",
                            patterns.empty() ? "" : " that --only leaves",
                            " is off already; see headrace pass list");
}

}  // namespace headrace
