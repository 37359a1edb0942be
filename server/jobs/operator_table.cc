#include "server/jobs/operator_table.h"

#include "absl/strings/numbers.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/base/units.h"

namespace headrace::server {
namespace {

constexpr char kFile[] = "operators.pb";
constexpr size_t kMaxBytesPerJob = 16 * kMiB;
constexpr size_t kMaxCachedJobs = 8;
constexpr int kOperatorsPerPage = 100;

}  // namespace

absl::StatusOr<std::vector<v1::RegisteredOperator>> OperatorTable::Register(
    const std::string& job, const google::protobuf::RepeatedPtrField<v1::Operator>& operators) {
  std::vector<Operator> checked;
  for (const v1::Operator& message : operators) {
    HEADRACE_ASSIGN_OR_RETURN(Operator definition, Operator::FromProto(message));
    checked.push_back(std::move(definition));
  }
  MutexLock lock(mutex_);
  HEADRACE_ASSIGN_OR_RETURN(Loaded* const loaded, Load(job));
  const int count_before = loaded->stored.operators_size();
  std::vector<v1::RegisteredOperator> results;
  for (const Operator& definition : checked) {
    const auto [entry, added] =
        loaded->positions.try_emplace(definition, loaded->stored.operators_size());
    v1::RegisteredOperator& result = results.emplace_back();
    result.set_id(absl::StrCat("P", entry->second + 1));
    result.set_text(added ? definition.ToString() : loaded->stored.operators(entry->second).text());
    if (!added) continue;
    v1::RegisteredOperator& kept = *loaded->stored.add_operators() = result;
    *kept.mutable_definition() = definition.ToProto();
  }
  if (loaded->stored.operators_size() == count_before) return results;
  const absl::Status saved = Save(job, *loaded);
  if (saved.ok()) return results;
  cache_.erase(job);
  return saved;
}

absl::StatusOr<v1::ListOperatorsResponse> OperatorTable::List(
    const v1::ListOperatorsRequest& request) {
  uint32_t next = 0;
  if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &next)) {
    return InvalidArgument(Quote(request.page_token()), " is not a page token");
  }
  MutexLock lock(mutex_);
  HEADRACE_ASSIGN_OR_RETURN(const Loaded* loaded, Load(request.job()));
  const uint32_t count = loaded->stored.operators_size();
  v1::ListOperatorsResponse page;
  while (next < count && page.operators_size() < kOperatorsPerPage) {
    *page.add_operators() = loaded->stored.operators(static_cast<int>(next++));
  }
  if (next < count) page.set_next_page_token(absl::StrCat(next));
  return page;
}

void OperatorTable::Forget(const std::string& job) {
  MutexLock lock(mutex_);
  cache_.erase(job);
}

absl::StatusOr<OperatorTable::Loaded*> OperatorTable::Load(const std::string& job) {
  if (const auto found = cache_.find(job); found != cache_.end()) return &found->second;
  HEADRACE_RETURN_IF_ERROR(CheckName("job", job));
  Loaded loaded;
  HEADRACE_RETURN_IF_ERROR(files_.Read(job, kFile, loaded.stored));
  for (int i = 0; i < loaded.stored.operators_size(); ++i) {
    HEADRACE_ASSIGN_OR_RETURN(Operator definition,
                              Operator::FromProto(loaded.stored.operators(i).definition()));
    loaded.positions.emplace(std::move(definition), i);
  }
  if (cache_.size() == kMaxCachedJobs) cache_.clear();
  return &(cache_[job] = std::move(loaded));
}

absl::Status OperatorTable::Save(const std::string& job, Loaded& loaded) const {
  if (loaded.stored.ByteSizeLong() <= kMaxBytesPerJob)
    return files_.Write(job, kFile, loaded.stored);
  return absl::ResourceExhaustedError(
      absl::StrCat("job ", Quote(job), " has more than ", FormatBytes(kMaxBytesPerJob),
                   " of distinct operators; leave out attributes that change from step to step"));
}

}  // namespace headrace::server
