#include "server/dump/channel_tap.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/dump/rule.h"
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

std::vector<v1::DumpRecord> RecordsOf(const std::string& channel, uint64_t sequence,
                                      absl::Time time, const Payload& payload) {
  const auto spans = payload.layout.SpansAt(payload.block->data());
  std::vector<v1::DumpRecord> records;
  for (const Tensor& tensor : TensorsOf(*payload.header)) {
    const size_t index = records.size();
    v1::DumpRecord& record = records.emplace_back();
    v1::TensorPlace& place = *record.mutable_place();
    place.set_step(sequence);
    place.set_model(absl::StrCat("channel_", channel));
    place.set_op(tensor.name);
    place.set_role(v1::TENSOR_ROLE_OUTPUT);
    *record.mutable_spec() = payload.header->tensors(static_cast<int>(index));
    record.mutable_spec()->clear_name();
    *record.mutable_statistics() =
        ComputeStatistics(Tensor::Borrow("", tensor.dtype, tensor.shape, spans[index]));
    record.set_timestamp_micros(absl::ToUnixMicros(time));
    // A channel that has started afresh repeats its sequence numbers.
    record.set_attempt_micros(record.timestamp_micros());
    record.set_op_type("Channel");
  }
  return records;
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

void ChannelTap::Observe(const std::string& channel, uint64_t sequence, const Payload& payload,
                         Headroom& headroom) {
  if (!any_target_.load(std::memory_order_relaxed)) return;
  MutexLock lock(mutex_);
  for (auto [entry, end] = targets_.equal_range(channel); entry != end; ++entry) {
    Target& target = *entry->second;
    v1::DumpProgress& progress = *target.state.mutable_progress();
    const bool selected = target.rule.next_steps() > 0
                              ? target.state.selected_batches() < target.rule.next_steps()
                              : target.steps.Contains(sequence);
    const bool sated =
        target.rule.has_overflow() && progress.overflow_count() == target.rule.overflow().limit();
    if (!selected || sated || progress.state() > v1::DUMP_STATE_WRITTEN) continue;
    target.state.set_selected_batches(target.state.selected_batches() + 1);
    if (!progress.has_applied_step()) progress.set_applied_step(sequence);
    if (queued_bytes_ >= kMaxQueuedBytes || tasks_.size() >= kMaxQueuedBatches) {
      CountDropped(progress, payload.header->tensors_size(),
                   "batches came faster than the disk took them");
      continue;
    }
    Headroom::Share share = headroom.TakeForLink(payload.block->size());
    // One at a time goes without, or the largest batches could never be dumped.
    if (!share && queued_bytes_ > 0) {
      CountDropped(progress, payload.header->tensors_size(),
                   "--memory_limit leaves no memory for more batches to wait for the disk");
      continue;
    }
    progress.set_queued_count(progress.queued_count() + payload.header->tensors_size());
    queued_bytes_ += payload.layout.charged_bytes;
    tasks_.push_back({entry->second,
                      sequence,
                      absl::Now(),
                      {payload.header, payload.layout, payload.block},
                      std::move(share)});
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
                           {job, rule.id()}, channel, steps, account->rule(), std::move(state)}));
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

bool ChannelTap::NoteOverflow(Target& target, const std::string& run,
                              std::span<const v1::DumpRecord> records) {
  const auto found = std::ranges::find_if(
      records, [&](const auto& record) { return IsOverflow(target.rule, record.statistics()); });
  if (found == records.end()) return false;
  v1::Overflow overflow;
  *overflow.mutable_place() = found->place();
  *overflow.mutable_statistics() = found->statistics();
  jobs_.accounts().NoteOverflow(target.key, run, /*rank=*/0, overflow);
  MutexLock lock(mutex_);
  v1::DumpProgress& progress = *target.state.mutable_progress();
  if (progress.overflow_count() == target.rule.overflow().limit()) return false;
  progress.set_overflow_count(progress.overflow_count() + 1);
  if (!progress.has_overflow()) *progress.mutable_overflow() = overflow;
  return true;
}

void ChannelTap::Write(const Task& task, const std::string& run) {
  Target& target = *task.target;
  jobs_.accounts().NoteApplied(target.key);
  DumpWriter writer(dir_, jobs_.accounts(), target.key, run, /*rank=*/0);
  const auto spans = task.payload.layout.SpansAt(task.payload.block->data());
  std::vector<v1::DumpRecord> records;
  if (!writer.Ended()) records = RecordsOf(target.channel, task.sequence, task.time, task.payload);
  if (target.rule.has_overflow() && !NoteOverflow(target, run, records)) records.clear();
  for (size_t i = 0; i < records.size(); ++i) {
    writer.Begin(std::move(records[i]), /*has_data=*/true);
    writer.Append(spans[i]);
    writer.End();
  }
  const std::vector<DumpWriter::Result> results = writer.Commit();
  const std::optional<v1::DumpProgress> ended = writer.Ended();
  const auto count = [&](v1::DumpProgress& progress) {
    progress.set_queued_count(progress.queued_count() - spans.size());
    for (const DumpWriter::Result& result : results) {
      progress.set_written_count(progress.written_count() + (result.written() ? 1 : 0));
      progress.set_written_bytes(progress.written_bytes() + result.size_bytes());
      if (!result.written())
        CountDropped(progress, 1, ended ? ended->detail() : "its folder was deleted");
    }
    if (progress.written_count() > 0) progress.set_state(v1::DUMP_STATE_WRITTEN);
    if (ended) progress.set_state(ended->state());
    if (ended) progress.set_detail(ended->detail());
  };
  // The counts are stored before they are shown, so that a crash cannot take them back.
  MutexLock lock(mutex_);
  stored::DumpAccount::Channel state = target.state;
  {
    MutexUnlock unlock(mutex_);
    count(*state.mutable_progress());
    jobs_.accounts().PutChannel(target.key, target.channel, state);
    if (!results.empty()) jobs_.accounts().Save(target.key.job);
  }
  count(*target.state.mutable_progress());
}

}  // namespace headrace::server
