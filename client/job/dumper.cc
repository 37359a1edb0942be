#include "client/job/dumper.h"

#include <cstring>

#include "absl/time/clock.h"
#include "client/job/dump_records.h"
#include "core/base/names.h"
#include "core/dump/rule.h"

namespace headrace {
namespace {

// Finding near names is slow, and a job may name new layers in every step.
constexpr int kMaxMatchReports = 8;
// More than a step's index has room for.
constexpr size_t kMaxPlacesPerStep = 1 << 20;
// The daemon's clock decides, unless the daemon is away.
constexpr auto kOwnExpiryDelay = std::chrono::seconds(1);

v1::DumpProgress Progress(v1::DumpState state, absl::string_view detail) {
  v1::DumpProgress progress;
  progress.set_state(state);
  progress.set_detail(std::string(detail));
  return progress;
}

v1::DumpProgress StartOf(const DumpSelector& selector, uint32_t rank, uint64_t step) {
  const v1::DumpRule& rule = selector.rule();
  if (!rule.enabled()) return Progress(v1::DUMP_STATE_OFF, "");
  if (!SelectsLayers(rule)) return Progress(v1::DUMP_STATE_OFF, "the rule selects no layers");
  if (!selector.SelectsRank(rank))
    return Progress(v1::DUMP_STATE_OFF, "the rule is for other ranks");
  const StepSet& steps = selector.steps();
  if (steps.all() || steps.FirstFrom(0) >= step) return Progress(v1::DUMP_STATE_APPLIED, "");
  const bool any_left = steps.FirstFrom(step).has_value();
  return Progress(
      any_left && rule.next_steps() == 0 ? v1::DUMP_STATE_APPLIED : v1::DUMP_STATE_MISSED,
      absl::StrCat("the rule came at step ", step, ", too late for ", any_left ? "some" : "all",
                   " of the steps ", Clip(rule.steps(), 200)));
}

}  // namespace

void Dumper::EndStep() {
  if (!active()) return;
  queue_.SendNow();
  MutexLock lock(mutex_);
  const std::pair matches(course_.matched, layers_.size());
  if (course_.matches_told == matches) return;
  const bool turned = !course_.matches_told || course_.matches_told->first != course_.matched;
  if (!turned && ++course_.match_reports > kMaxMatchReports) return;
  course_.matches_told = matches;
  std::string unmatched = layers_.DescribeUnmatched();
  if (layers_.size() == 0) {
    unmatched = "the job has offered no tensor; it needs job.dump() or an attached model";
  } else if (!course_.matched && unmatched.empty()) {
    unmatched =
        absl::StrCat("no selected layer gave a tensor of the selected mode in step ", step_);
  }
  course_.tally->NoteMatch(course_.matched, std::move(unmatched));
}

void Dumper::Apply(std::shared_ptr<const DumpSelector> selector, uint64_t step) {
  MutexLock lock(mutex_);
  if (selector && course_.tally && course_.tally->rule_id() == selector->rule().id()) return;
  active_ = false;
  course_ = {};
  layers_.SetRule(selector);
  if (!selector) return;
  v1::DumpProgress start = StartOf(*selector, rank_, step);
  start.set_rule_id(selector->rule().id());
  start.set_applied_step(step);
  course_.for_this_rank = start.state() != v1::DUMP_STATE_OFF;
  course_.expiry = DeadlineAfter(absl::Seconds(selector->rule().ttl_seconds()) +
                                 absl::FromChrono(kOwnExpiryDelay));
  course_.selector = std::move(selector);
  course_.tally = std::make_shared<DumpTally>(std::move(start), notices_);
  if (last_ended_.rule_id() == course_.tally->rule_id()) course_.tally->End(last_ended_);
}

void Dumper::BeginStep(uint64_t step) {
  MutexLock lock(mutex_);
  step_ = step;
  overflow_site_.reset();
  if (!calls_.empty()) calls_.clear();
  bool active = course_.for_this_rank && !course_.tally->ended();
  if (active && Clock::now() >= course_.expiry) {
    course_.tally->End(Progress(v1::DUMP_STATE_EXPIRED, "the rule has expired"));
    active = false;
  }
  if (active) {
    const v1::DumpRule& rule = course_.selector->rule();
    active = course_.selector->steps().Contains(step) &&
             (!rule.has_overflow() || course_.overflows < rule.overflow().limit());
  }
  active_.store(active, std::memory_order_relaxed);
}

void Dumper::Refuse(const std::string& rule_id, absl::string_view reason, uint64_t step) {
  Apply(nullptr, step);
  v1::DumpProgress start = Progress(v1::DUMP_STATE_APPLIED, "");
  start.set_rule_id(rule_id);
  MutexLock lock(mutex_);
  course_.tally = std::make_shared<DumpTally>(std::move(start), notices_);
  course_.tally->End(Progress(v1::DUMP_STATE_FAILED, reason));
}

void Dumper::NoteEnded(const v1::DumpProgress& ended) {
  MutexLock lock(mutex_);
  last_ended_ = ended;
  if (course_.tally && course_.tally->rule_id() == ended.rule_id()) course_.tally->End(ended);
}

void Dumper::SetOperator(const DumpSite& site, const Operator& definition) {
  MutexLock lock(mutex_);
  auto known = operators_.find(definition);
  if (known == operators_.end()) {
    const absl::StatusOr<v1::Operator> message = CheckedOperator(definition);
    const uint32_t number = message.ok() ? queue_.AddOperator(*message) : 0;
    if (number == 0) {
      const absl::string_view cause =
          message.ok() ? "there are too many" : message.status().message();
      return notices_.AddOnce(definition.name(), absl::StrCat("cannot register the operator of ",
                                                              Quote(site.op), ": ", cause));
    }
    known = operators_.emplace(definition, number).first;
  }
  if (!layers_.SetOperator(site, &known->first, known->second)) {
    notices_.AddOnce("layers", "there are too many layers for each to keep its operator");
  }
}

bool Dumper::WillDump(const DumpSite& site) {
  MutexLock lock(mutex_);
  return active() && !course_.tally->refusing() && layers_.Decide(site).selected;
}

std::shared_ptr<const v1::DumpRule> Dumper::rule() const {
  MutexLock lock(mutex_);
  if (!active() || course_.tally->refusing()) return nullptr;
  return {course_.selector, &course_.selector->rule()};
}

std::optional<Dumper::Pass> Dumper::Admit(const DumpSite& site) {
  if (!active() || course_.tally->refusing()) return std::nullopt;
  const LayerTable::Layer& layer = layers_.Decide(site);
  if (!layer.selected) return std::nullopt;
  course_.matched = true;
  return Pass{course_.selector, course_.tally, step_, layer.definition, layer.operator_number};
}

bool Dumper::FindOverflow(const DumpSite& site, const DumpValue& value) {
  std::optional<Pass> pass;
  {
    MutexLock lock(mutex_);
    if (!overflow_site_) pass = Admit(site);
  }
  if (!pass || !pass->selector->rule().has_overflow()) return false;
  const absl::StatusOr<v1::DumpRecord> record = MakeRecord(pass->step, site, value);
  if (!record.ok()) {
    pass->tally->NoteDropped(record.status().message());
    return false;
  }
  const v1::TensorStatistics& figures = record->statistics();
  const bool found = IsOverflow(pass->selector->rule(), figures);
  MutexLock lock(mutex_);
  if (course_.tally != pass->tally || step_ != pass->step || overflow_site_) return false;
  if (!found) {
    // A finite weight says nothing of where the values went wrong.
    if (value.role != v1::TENSOR_ROLE_PARAMETER) course_.last_finite = record->place();
    return false;
  }
  overflow_site_.emplace(site.model, site.op);
  // One whose tensors cannot be saved is still reported.
  if (link_.attached()) ++course_.overflows;
  v1::Overflow overflow;
  *overflow.mutable_place() = record->place();
  *overflow.mutable_statistics() = figures;
  if (pass->definition != nullptr) overflow.set_operator_text(pass->definition->ToString());
  if (course_.last_finite) *overflow.mutable_last_finite() = *course_.last_finite;
  pass->tally->NoteOverflow(overflow);
  return true;
}

void Dumper::Record(const DumpSite& site, const DumpValue& value) {
  std::optional<Pass> pass;
  uint32_t call = 0;
  {
    MutexLock lock(mutex_);
    pass = Admit(site);
    const bool at_overflow =
        overflow_site_ && overflow_site_->first == site.model && overflow_site_->second == site.op;
    if (!pass || (pass->selector->rule().has_overflow() && !at_overflow)) return;
    const auto place =
        std::tie(site.model, site.op, value.role, value.slot, value.label, value.gradient);
    if (calls_.size() < kMaxPlacesPerStep)
      call = calls_[absl::Hash<std::decay_t<decltype(place)>>()(place)]++;
  }
  DumpTally& tally = *pass->tally;
  const v1::DumpRule& rule = pass->selector->rule();
  if (!link_.attached()) return tally.NoteDropped(link_.absence());
  // What is on its way will already take the rule over its budget.
  if (tally.spent_bytes() > rule.budget_bytes()) return;
  const auto queue_is_full = [&] {
    return absl::StrCat("the rank's queue of ", FormatBytes(queue_.capacity_bytes()),
                        " had no room for ", Quote(site.op), "; dump less, or raise queue_bytes");
  };
  if (!queue_.HasRoom(0)) return tally.NoteDropped(queue_is_full());
  absl::StatusOr<v1::DumpRecord> record = MakeRecord(pass->step, site, value);
  if (!record.ok()) return tally.NoteDropped(record.status().message());

  record->set_call(call);
  record->set_attempt_micros(attempt_micros_);
  DumpQueue::Entry entry = {pass->tally};
  *entry.item.mutable_record() = *std::move(record);
  entry.item.set_operator_number(pass->operator_number);
  if (const uint64_t size = value.tensor.size_bytes; KeepsTensors(rule) && size > 0) {
    const bool fits = value.tensor.data && queue_.HasRoom(size);
    if (const std::shared_ptr<std::byte> copy = fits ? AllocateBytes(size) : nullptr) {
      std::memcpy(copy.get(), value.tensor.data.get(), size);
      entry.data = {{copy.get(), size}, copy};
      entry.item.set_has_data(true);
    } else {
      // Its statistics still go.
      tally.NoteDropped(value.tensor.data ? queue_is_full() : "a tensor came without its elements");
    }
  }
  queue_.Add(std::move(entry));
}

void Dumper::Fail(absl::string_view reason) {
  MutexLock lock(mutex_);
  if (course_.tally) course_.tally->End(Progress(v1::DUMP_STATE_FAILED, reason));
}

void Dumper::CountDropped(absl::string_view reason) {
  MutexLock lock(mutex_);
  if (course_.for_this_rank) course_.tally->NoteDropped(reason);
}

v1::DumpProgress Dumper::Describe() const {
  MutexLock lock(mutex_);
  return course_.tally ? course_.tally->Describe() : Progress(v1::DUMP_STATE_OFF, "");
}

}  // namespace headrace
