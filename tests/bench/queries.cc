// What a rank pays to ask its job a question. $HEADRACE_ADDRESS names a daemon.

#include <benchmark/benchmark.h>

#include "absl/strings/str_cat.h"
#include "client/client.h"

namespace headrace {
namespace {

constexpr int kLayers = 512;

// Asks about each of a model's layers in turn. The rule selects every other one.
void WillDump(benchmark::State& state, bool enabled) {
  const Client client = Client::Connect().value();
  v1::SetDumpRuleRequest request;
  request.set_job("queries");
  request.mutable_rule()->set_enabled(enabled);
  request.mutable_rule()->mutable_any_model()->add_layers(
      R"(name-regex(encoder\.layers\.\d*[02468]\..*))");
  client.Call<v1::SetDumpRuleResponse>(request).value();
  const Job job = client.NewJob("queries").value();
  std::vector<std::string> layers(kLayers);
  for (int i = 0; i < kLayers; ++i)
    layers[i] = absl::StrCat("encoder.layers.", i, ".self_attn.out_proj");
  int64_t asked = 0;
  int64_t selected = 0;
  for ([[maybe_unused]] auto _ : state)
    selected += job.WillDump({"transformer", layers[asked++ % kLayers]});
  if (selected != (enabled ? (asked + 1) / 2 : 0)) state.SkipWithError("the answers are wrong");
}
BENCHMARK_CAPTURE(WillDump, off, false);
BENCHMARK_CAPTURE(WillDump, on, true);

// Asks about each pass in turn.
void PassEnabled(benchmark::State& state) {
  const Job job = Client::Connect().value().NewJob("queries").value();
  const std::shared_ptr<const PassTable> table = job.passes();
  size_t next = 0;
  for ([[maybe_unused]] auto _ : state) {
    const v1::PassDecision& pass = table->decisions()[next++ % table->decisions().size()];
    if (job.PassEnabled(pass.info().name()) != pass.enabled())
      state.SkipWithError("an answer is wrong");
  }
}
BENCHMARK(PassEnabled);

}  // namespace

}  // namespace headrace

BENCHMARK_MAIN();
