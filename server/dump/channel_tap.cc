#include "server/dump/channel_tap.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/statistics/statistics.h"
#include "server/dump/dump_writer.h"

namespace headrace::server {
namespace {

// A queued batch keeps its range of the arena.
constexpr uint64_t kMaxQueuedBytes = 256 * kMiB;
constexpr size_t kMaxQueuedBatches = 4096;

void CountDropped(v1::DumpProgress& progress, uint64_t count, const std::string& reason) {
  progress.set_dropped_count(progress.dropped_count() + count);
  progress.set_drop_reason(reason);
}

}  // namespace

ChannelTap::ChannelTap(Jobs& jobs, DumpDir& dir) : jobs_(jobs), dir_(dir) {
  subscription_ = jobs.settings().Subscribe("", std::bind_front(&ChannelTap::Retarget, this));
  for (const std::string& job : jobs.settings().Names()) Retarget(job);
  thread_ = std::thread([this] { Run(); });
}

ChannelTap::~ChannelTap() {
  {
    MutexLock lock(mutex_);
    stopping_ = true;
    queued_.NotifyAll();
  }
  thread_.join();
}

void ChannelTap::Observe(const std::string& channel, uint64_t sequence, const Payload& payload) {
  if (!any_target_.load(std::memory_order_relaxed)) return;
  MutexLock lock(mutex_);
  for (auto [entry, end] = targets_.equal_range(channel); entry != end; ++entry) {
    Target& target = *entry->second;
    v1::DumpProgress& progress = *target.state.mutable_progress();
    const bool selected = target.next_batches > 0
                              ? target.state.selected_batches() < target.next_batches
                              : target.steps.Contains(sequence);
    if (!selected || progress.state() > v1::DUMP_STATE_WRITTEN) continue;
    target.state.set_selected_batches(target.state.selected_batches() + 1);
    if (!progress.has_applied_step()) progress.set_applied_step(sequence);
    if (queued_bytes_ >= kMaxQueuedBytes || tasks_.size() >= kMaxQueuedBatches) {
      CountDropped(progress, payload.header.tensors_size(),
                   "batches came faster than the disk took them");
      continue;
    }
    progress.set_queued_count(progress.queued_count() + payload.header.tensors_size());
    queued_bytes_ += payload.layout.charged_bytes;
    tasks_.push_back(
        {entry->second, sequence, absl::Now(), {payload.header, payload.layout, payload.block}});
    queued_.NotifyAll();
  }
}

std::optional<v1::DumpProgress> ChannelTap::ProgressOf(const std::string& job,
                                                       const std::string& channel) {
  MutexLock lock(mutex_);
  for (auto [entry, end] = targets_.equal_range(channel); entry != end; ++entry) {
    if (entry->second->key.job == job) return entry->second->state.progress();
  }
  return std::nullopt;
}

void ChannelTap::Retarget(const std::string& job) {
  const std::shared_ptr<const v1::Revision> latest = jobs_.settings().Latest(job);
  const v1::DumpRule& rule = latest->settings().dump();
  std::optional<stored::DumpAccount> account;
  if (rule.enabled() && !rule.channels().empty()) {
    jobs_.accounts().Open(job, rule);
    account = jobs_.accounts().Find({job, rule.id()});
  }
  MutexLock lock(mutex_);
  bool unchanged = false;
  std::erase_if(targets_, [&](const auto& entry) {
    const RuleKey& key = entry.second->key;
    unchanged |= key.job == job && key.rule_id == rule.id();
    return key.job == job && key.rule_id != rule.id();
  });
  if (account && !unchanged) {
    const StepSet steps = StepSet::Parse(rule.steps()).value_or(StepSet());
    for (const std::string& channel : rule.channels()) {
      stored::DumpAccount::Channel state = (*account->mutable_channels())[channel];
      v1::DumpProgress& progress = *state.mutable_progress();
      progress.set_rule_id(rule.id());
      progress.set_state(std::max(progress.state(), v1::DUMP_STATE_APPLIED));
      if (progress.queued_count() > 0)
        CountDropped(progress, progress.queued_count(), "the daemon was stopped");
      progress.clear_queued_count();
      targets_.emplace(channel,
                       std::make_shared<Target>(Target{
                           {job, rule.id()}, channel, steps, rule.next_steps(), std::move(state)}));
    }
  }
  any_target_ = !targets_.empty();
}

void ChannelTap::Run() {
  MutexLock lock(mutex_);
  while (!stopping_) {
    if (tasks_.empty()) {
      queued_.WaitUntil(mutex_, kNever);
      continue;
    }
    const Task task = std::move(tasks_.front());
    tasks_.pop_front();
    stored::DumpAccount::Channel& state = task.target->state;
    if (state.run().empty()) {
      const std::string& job = task.target->key.job;
      state.set_run(jobs_.ranks().PaceOf(job) ? jobs_.ranks().LatestRun(job) : NewRunName());
    }
    {
      const std::string run = state.run();
      MutexUnlock unlock(mutex_);
      Write(task, run);
    }
    queued_bytes_ -= task.payload.layout.charged_bytes;
  }
}

void ChannelTap::Write(const Task& task, const std::string& run) {
  Target& target = *task.target;
  DumpWriter writer(dir_, jobs_.accounts(), target.key, run, /*rank=*/0);
  const auto spans = task.payload.layout.SpansAt(task.payload.block->data());
  const std::vector<Tensor> tensors = TensorsOf(task.payload.header);
  const bool ended_before = writer.Ended().has_value();
  for (size_t i = 0; i < tensors.size() && !ended_before; ++i) {
    v1::DumpRecord record;
    v1::TensorPlace& place = *record.mutable_place();
    place.set_step(task.sequence);
    place.set_model(absl::StrCat("channel_", target.channel));
    place.set_op(tensors[i].name);
    place.set_role(v1::TENSOR_ROLE_OUTPUT);
    *record.mutable_spec() = task.payload.header.tensors(static_cast<int>(i));
    record.mutable_spec()->clear_name();
    *record.mutable_statistics() =
        ComputeStatistics(Tensor::Borrow("", tensors[i].dtype, tensors[i].shape, spans[i]));
    record.set_timestamp_micros(absl::ToUnixMicros(task.time));
    record.set_op_type("Channel");
    writer.Begin(std::move(record), /*has_data=*/true);
    writer.Append(spans[i]);
    writer.End();
  }
  const std::vector<DumpWriter::Result> results = writer.Commit();
  const std::optional<v1::DumpProgress> ended = writer.Ended();
  stored::DumpAccount::Channel state;
  {
    MutexLock lock(mutex_);
    v1::DumpProgress& progress = *target.state.mutable_progress();
    progress.set_queued_count(progress.queued_count() - tensors.size());
    for (const DumpWriter::Result& result : results) {
      progress.set_written_count(progress.written_count() + (result.written() ? 1 : 0));
      progress.set_written_bytes(progress.written_bytes() + result.size_bytes());
      if (!result.written())
        CountDropped(progress, 1, ended ? ended->detail() : "its folder was deleted");
    }
    progress.set_state(ended ? ended->state() : v1::DUMP_STATE_WRITTEN);
    if (ended) progress.set_detail(ended->detail());
    state = target.state;
  }
  jobs_.accounts().PutChannel(target.key, target.channel, state);
  jobs_.accounts().Save(target.key.job);
}

}  // namespace headrace::server
