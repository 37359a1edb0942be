#ifndef HEADRACE_CORE_WIRE_SILENT_DAEMONS_H_
#define HEADRACE_CORE_WIRE_SILENT_DAEMONS_H_

#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "headrace/v1/job.pb.h"

namespace headrace {

// Such as "the daemon at 10.0.0.2:7411 does not answer (no answer within 3 s)". Empty for none.
template <typename SilentDaemons>
std::string DescribeSilent(const SilentDaemons& daemons) {
  constexpr size_t kMaxNamed = 4;
  std::string text;
  // Each page of a list names them again.
  std::set<std::string> seen;
  for (const v1::SilentDaemon& daemon : daemons) {
    if (!seen.insert(daemon.address()).second || seen.size() > kMaxNamed) continue;
    absl::StrAppend(&text, text.empty() ? "" : ", and ", "the daemon at ", daemon.address(),
                    " does not answer (", daemon.cause(), ")");
  }
  if (seen.size() > kMaxNamed)
    absl::StrAppend(&text, ", nor do ", seen.size() - kMaxNamed, " more");
  return text;
}

}  // namespace headrace

#endif  // HEADRACE_CORE_WIRE_SILENT_DAEMONS_H_
