#include "server/passes/pass_control.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/passes/pass_edits.h"
#include "core/passes/pass_export.h"
#include "core/passes/pass_import.h"
#include "core/passes/pass_table.h"

namespace headrace::server {
namespace {

using Decisions = google::protobuf::RepeatedPtrField<v1::PassDecision>;

Decisions Differing(const PassTable& before, const PassTable& after) {
  Decisions differing;
  for (const v1::PassDecision& now : after.decisions()) {
    const v1::PassDecision* then = before.Find(now.info().name());
    if (!then || then->enabled() != now.enabled() || then->source() != now.source())
      *differing.Add() = now;
  }
  return differing;
}

void AddCompiled(const v1::Rank& rank, v1::PassDecision& pass) {
  const v1::Compilation& compilation = rank.compilation();
  if (std::ranges::count(compilation.sections(), pass.info().section()) == 0) return;
  v1::PassDecision::Compiled& compiled = *pass.add_compiled();
  compiled.set_rank(rank.rank());
  for (const v1::PassSwitch& given : compilation.switches()) {
    if (given.name() == pass.info().name()) compiled.set_enabled(given.enabled());
  }
}

}  // namespace

absl::StatusOr<v1::GetPassResponse> PassControl::Get(const v1::GetPassRequest& request) {
  HEADRACE_ASSIGN_OR_RETURN(const v1::Snapshot snapshot, SnapshotOf(request.job()));
  const PassTable table(snapshot);
  const v1::PassDecision* decision = table.Find(request.name());
  if (decision == nullptr) return table.UnknownPass(request.name());
  v1::GetPassResponse response;
  response.set_enabled(decision->enabled());
  response.set_source(decision->source());
  response.set_reason(decision->reason());
  *response.mutable_info() = decision->info();
  return response;
}

absl::StatusOr<v1::ListPassesResponse> PassControl::List(const v1::ListPassesRequest& request) {
  jobs_.ranks().Refresh(request.job());
  HEADRACE_ASSIGN_OR_RETURN(const v1::Snapshot snapshot, SnapshotOf(request.job()));
  const PassTable table(snapshot);
  v1::ListPassesResponse response;
  response.set_revision(snapshot.own().revision());
  response.mutable_passes()->Assign(table.decisions().begin(), table.decisions().end());
  *response.mutable_tuning() = table.tuning();
  for (std::string& warning : table.Warnings()) response.add_warnings(std::move(warning));
  for (const v1::Rank& rank : jobs_.ranks().RanksOf(request.job())) {
    for (v1::PassDecision& pass : *response.mutable_passes()) AddCompiled(rank, pass);
    if (rank.attached() && rank.compilation().recompile_due())
      response.add_recompile_due_ranks(rank.rank());
  }
  return response;
}

absl::StatusOr<v1::SetPassesResponse> PassControl::Set(const v1::SetPassesRequest& request) {
  const std::string named =
      absl::StrJoin(request.switches(), ", ", [](std::string* out, const auto& each) {
        absl::StrAppend(out, each.name(), each.enabled() ? " on" : " off");
      });
  HEADRACE_ASSIGN_OR_RETURN(const Changed changed,
                            Change(request.job(), request.change(), "pass set " + named,
                                   [&](const v1::Snapshot& before, v1::PassSettings& own) {
                                     return SetSwitches(before, request.switches(), own);
                                   }));
  const PassTable table(changed.after);
  v1::SetPassesResponse response;
  response.set_revision(changed.after.own().revision());
  *response.mutable_passes() = Differing(PassTable(changed.before), table);
  for (const v1::PassSwitch& each : request.switches()) {
    const v1::PassDecision* decision = table.Find(each.name());
    const auto same = [&](const v1::PassDecision& listed) {
      return listed.info().name() == decision->info().name();
    };
    if (decision && std::ranges::none_of(response.passes(), same))
      *response.add_passes() = *decision;
  }
  return response;
}

absl::StatusOr<v1::ResetPassesResponse> PassControl::Reset(const v1::ResetPassesRequest& request) {
  // Otherwise a misspelt name would pass for success.
  HEADRACE_RETURN_IF_ERROR(jobs_.CheckExists(request.job()));
  std::vector<absl::string_view> words = {"pass reset"};
  words.insert(words.end(), request.names().begin(), request.names().end());
  HEADRACE_ASSIGN_OR_RETURN(const Changed changed,
                            Change(request.job(), request.change(), absl::StrJoin(words, " "),
                                   [&](const v1::Snapshot& before, v1::PassSettings& own) {
                                     return ResetSwitches(before, request.names(), own);
                                   }));
  v1::ResetPassesResponse response;
  response.set_revision(changed.after.own().revision());
  *response.mutable_passes() = Differing(PassTable(changed.before), PassTable(changed.after));
  return response;
}

absl::StatusOr<v1::ImportPassesResponse> PassControl::Import(
    const v1::ImportPassesRequest& request) {
  v1::ImportPassesResponse response;
  const auto import = [&](const v1::Snapshot& before, v1::PassSettings& own) -> absl::Status {
    HEADRACE_ASSIGN_OR_RETURN(const v1::PassFormat format,
                              ImportPasses(before, request.text(), request.file_name(), own));
    response.set_format(format);
    return absl::OkStatus();
  };
  HEADRACE_ASSIGN_OR_RETURN(
      const Changed changed,
      Change(request.job(), request.change(), "pass import " + request.file_name(), import));
  const PassTable table(changed.after);
  response.set_revision(changed.after.own().revision());
  *response.mutable_passes() = Differing(PassTable(changed.before), table);
  for (std::string& warning : table.Warnings()) response.add_warnings(std::move(warning));
  return response;
}

absl::StatusOr<v1::ExportPassesResponse> PassControl::Export(
    const v1::ExportPassesRequest& request) {
  HEADRACE_ASSIGN_OR_RETURN(const v1::Snapshot snapshot, SnapshotOf(request.job()));
  return ExportPasses(snapshot, request.format());
}

absl::StatusOr<v1::RegisterPassesResponse> PassControl::Register(
    const v1::RegisterPassesRequest& request) {
  v1::RegisterPassesResponse response;
  bool known = false;
  // Every rank registers the same passes, and the check must be made under the change's lock.
  const auto add = [&](const v1::Snapshot& before, v1::PassSettings& own) {
    HEADRACE_RETURN_IF_ERROR(RegisterPasses(before, request.passes(), own));
    response.set_revision(before.own().revision());
    known = own.SerializeAsString() == before.own().settings().passes().SerializeAsString();
    return known ? absl::CancelledError() : absl::OkStatus();
  };
  const std::string names = absl::StrJoin(
      request.passes(), " ", [](std::string* out, const auto& each) { *out += each.name(); });
  const absl::StatusOr<Changed> changed =
      Change(request.job(), request.change(), "pass register " + names, add);
  if (known) return response;
  if (!changed.ok()) return changed.status();
  response.set_revision(changed->after.own().revision());
  return response;
}

absl::StatusOr<v1::CopyPassesResponse> PassControl::Copy(const v1::CopyPassesRequest& request) {
  HEADRACE_ASSIGN_OR_RETURN(const v1::Snapshot source, SnapshotOf(request.from_job()));
  const auto replace = [&](const v1::Snapshot&, v1::PassSettings& own) {
    own = source.own().settings().passes();
    return absl::OkStatus();
  };
  HEADRACE_ASSIGN_OR_RETURN(
      const Changed changed,
      Change(request.job(), request.change(), "pass copy from " + request.from_job(), replace));
  v1::CopyPassesResponse response;
  response.set_revision(changed.after.own().revision());
  return response;
}

v1::WatchPassesResponse PassControl::Watched(const v1::Snapshot& snapshot) {
  const PassTable table(snapshot);
  v1::WatchPassesResponse response;
  response.set_revision(snapshot.own().revision());
  response.mutable_passes()->Assign(table.decisions().begin(), table.decisions().end());
  *response.mutable_tuning() = table.tuning();
  return response;
}

absl::StatusOr<v1::Snapshot> PassControl::SnapshotOf(const std::string& job) {
  HEADRACE_RETURN_IF_ERROR(CheckName("job", job));
  return jobs_.settings().SnapshotOf(job);
}

absl::StatusOr<PassControl::Changed> PassControl::Change(const std::string& job,
                                                         const v1::ChangeOptions& options,
                                                         absl::string_view summary, Edit edit) {
  Changed changed;
  HEADRACE_ASSIGN_OR_RETURN(
      v1::Revision stored,
      jobs_.settings().Change(job, options, summary,
                              [&](const v1::Snapshot& before, v1::JobSettings& settings) {
                                changed.before = changed.after = before;
                                return edit(before, *settings.mutable_passes());
                              }));
  *changed.after.mutable_own() = std::move(stored);
  return changed;
}

}  // namespace headrace::server
