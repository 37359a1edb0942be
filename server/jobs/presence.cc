#include "server/jobs/presence.h"

#include "server/base/local_process.h"

namespace headrace::server {
namespace {

double Sane(double seconds) { return seconds > 0 ? std::min(seconds, 1e9) : 0; }

}  // namespace

void TakeVitals(const v1::AttachRankRequest& message, v1::Rank& report) {
  report.clear_vitals();
  report.clear_presence();
  report.clear_leave_time();
  if (!message.has_vitals()) return;
  v1::Vitals& vitals = *report.mutable_vitals() = message.vitals();
  vitals.set_step_seconds(Sane(vitals.step_seconds()));
  vitals.set_usual_step_seconds(Sane(vitals.usual_step_seconds()));
  vitals.set_long_step_seconds(Sane(vitals.long_step_seconds()));
  vitals.set_quiet_seconds(Sane(vitals.quiet_seconds()));
  vitals.set_longest_quiet_seconds(Sane(vitals.longest_quiet_seconds()));
}

v1::Rank WithPresence(v1::Rank report, Duration age, bool said_farewell) {
  if (!report.has_vitals()) return report;
  v1::Vitals& vitals = *report.mutable_vitals();
  if (said_farewell) {
    report.set_presence(vitals.exception().empty() ? v1::PRESENCE_LEFT : v1::PRESENCE_FAILED);
    vitals.set_quiet_seconds(Seconds(age));
    return report;
  }
  vitals.set_step_seconds(vitals.step_seconds() + Seconds(age));
  vitals.set_quiet_seconds(vitals.quiet_seconds() + Seconds(age));
  const bool late = !report.attached() || age > kSilence / 2;
  const std::optional<ProcessState> state = late ? LookAt(ProcessOf(report)) : std::nullopt;
  if (state && state->stopped) {
    report.set_presence(v1::PRESENCE_STOPPED);
  } else if (report.attached()) {
    report.set_presence(age > kSilence ? v1::PRESENCE_SILENT : v1::PRESENCE_ANSWERING);
  } else {
    report.set_presence(state ? v1::PRESENCE_SILENT : v1::PRESENCE_DIED);
  }
  return report;
}

v1::Process ProcessOf(const v1::Rank& rank) {
  v1::Process process;
  process.set_host(rank.host());
  process.set_pid(rank.pid());
  process.set_start_ticks(rank.vitals().start_ticks());
  return process;
}

void HideChannels(const Caller& caller, v1::Vitals& vitals) {
  const auto hidden = [&](const std::string& channel) { return !caller.MayUseChannel(channel); };
  if (hidden(vitals.channel())) vitals.clear_channel();
  auto& channels = *vitals.mutable_channels();
  channels.erase(std::remove_if(channels.begin(), channels.end(), hidden), channels.end());
}

}  // namespace headrace::server
