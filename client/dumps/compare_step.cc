#include "client/dumps/compare_step.h"

#include <algorithm>

namespace headrace {
namespace {

absl::StatusOr<v1::ValueComparison> ComparePair(const StepRecord& a, const StepRecord& b,
                                                std::array<const DumpSource*, 2> sources,
                                                Tolerance tolerance) {
  v1::ValueComparison result;
  if (!AreComparable(a.record.spec(), b.record.spec())) {
    result.set_basis(v1::ValueComparison::BASIS_SPECS);
    result.set_differs(true);
    return result;
  }
  // An empty tensor has no file, and its shape says it all.
  if (std::ranges::count(a.record.spec().shape(), 0) > 0) {
    result.set_basis(v1::ValueComparison::BASIS_TENSORS);
    return result;
  }
  if (a.record.file().empty() || b.record.file().empty()) {
    if (!a.record.has_statistics() || !b.record.has_statistics()) {
      return absl::DataLossError("one side has no tensor, and one has no statistics");
    }
    return CompareStatistics(a.record, b.record, tolerance);
  }
  HEADRACE_ASSIGN_OR_RETURN(const Tensor tensor_a,
                            sources[0]->ReadTensor(*a.dump, a.record.file()));
  HEADRACE_ASSIGN_OR_RETURN(const Tensor tensor_b,
                            sources[1]->ReadTensor(*b.dump, b.record.file()));
  return CompareTensors(tensor_a, tensor_b, tolerance);
}

// Whether `candidate` went into the call of the layer that `subject` belongs to.
bool IsInputOf(const StepRecord& candidate, const StepRecord& subject) {
  const v1::TensorPlace &input = candidate.record.place(), &place = subject.record.place();
  // A parameter's gradient sums over every call.
  const bool same_call = candidate.occurrence == subject.occurrence ||
                         (place.gradient() && place.role() == v1::TENSOR_ROLE_PARAMETER);
  return same_call && input.model() == place.model() && input.op() == place.op() &&
         input.gradient() == place.gradient() &&
         input.role() == (place.gradient() ? v1::TENSOR_ROLE_OUTPUT : v1::TENSOR_ROLE_INPUT);
}

}  // namespace

absl::StatusOr<StepComparison> StepComparison::Of(const Lineup& lineup,
                                                  std::array<const DumpSource*, 2> sources,
                                                  Tolerance tolerance,
                                                  const ProgressCallback& progress) {
  StepComparison step;
  for (const auto& [a, b] : lineup.pairs) {
    HEADRACE_RETURN_IF_ERROR(
        progress(absl::StrCat("Comparing step ", a->dump->step(), " of rank ", a->dump->rank())));
    absl::StatusOr<v1::ValueComparison> values = ComparePair(*a, *b, sources, tolerance);
    if (!values.ok()) return Annotate(values.status(), DescribePlaceInRun(a->record.place()));
    step.values.push_back(*std::move(values));
  }
  return step;
}

v1::Difference StepComparison::Explain(const Lineup& lineup, size_t position) const {
  const auto [a, b] = lineup.pairs[position];
  v1::Difference difference;
  *difference.mutable_place() = a->record.place();
  difference.set_occurrence(a->occurrence);
  difference.set_rank_a(a->dump->rank());
  difference.set_rank_b(b->dump->rank());
  *difference.mutable_a() = a->record;
  *difference.mutable_b() = b->record;
  *difference.mutable_values() = values[position];
  difference.set_inputs(v1::Difference::INPUTS_NOT_DUMPED);
  for (size_t i = 0; i < values.size(); ++i) {
    const StepRecord& other = *lineup.pairs[i][0];
    if (i < position && !values[i].differs())
      *difference.mutable_last_agreed() = other.record.place();
    if (IsInputOf(other, *a) && difference.inputs() != v1::Difference::INPUTS_DIFFER) {
      difference.set_inputs(values[i].differs() ? v1::Difference::INPUTS_DIFFER
                                                : v1::Difference::INPUTS_AGREE);
    }
  }
  return difference;
}

}  // namespace headrace
