#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "core/dump/layout.h"
#include "tests/support/local_daemon.h"

namespace headrace {
namespace {

absl::Status DumpAll(const Client& client, const std::string& job, bool enabled) {
  v1::SetDumpRuleRequest request;
  request.set_job(job);
  request.mutable_rule()->set_enabled(enabled);
  request.mutable_rule()->set_all_models(true);
  request.mutable_rule()->add_channels("c");
  request.mutable_rule()->set_data(v1::DUMP_DATA_FULL);
  return client.Call<v1::SetDumpRuleResponse>(request).status();
}

TEST(JobStressTest, ThreadsOfOneRankLoseNoTensorAndShareNoFile) {
  constexpr int kThreads = 4;
  constexpr int kEach = 50;
  const LocalDaemon daemon;
  const Client client = daemon.Connect();
  ASSERT_OK(DumpAll(client, "job", true));
  Job job = *client.NewJob("job");
  const std::vector<float> values(50'000, 1.5F);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      job.SetOperator({.op = "same"}, Operator("Add"));
      for (int i = 0; i < kEach; ++i)
        job.Dump("same", Tensor::Borrow("", DType::kFloat32, {50'000}, values));
    });
  }
  threads.clear();
  ASSERT_OK(job.Flush());
  EXPECT_EQ(job.Describe().dump().written_count(), kThreads * kEach);
  v1::ListDumpsRequest request;
  request.mutable_filter()->set_job("job");
  const auto listed = *client.Call<v1::ListDumpsResponse>(request);
  ASSERT_EQ(listed.dumps_size(), 1);
  EXPECT_EQ(listed.dumps(0).file_count(), kThreads * kEach + 2);
  EXPECT_EQ(listed.dumps(0).size_bytes(), job.Describe().dump().written_bytes());
}

TEST(JobStressTest, RanksFollowChangesThroughRestarts) {
  LocalDaemon daemon;
  const Client client = daemon.Connect();
  JobWatch watch = *client.WatchJob("job");
  const std::vector<float> values(1000, 2.0F);
  const Tensor tensor = Tensor::Borrow("x", DType::kFloat32, {1000}, values);
  std::vector<std::jthread> ranks;
  for (uint32_t rank = 0; rank < 3; ++rank) {
    ranks.emplace_back(
        [&, job = *client.NewJob("job", {.rank = rank})](std::stop_token stop) mutable {
          while (!stop.stop_requested()) {
            job.Dump("x", tensor);
            job.Step();
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
          }
        });
  }
  constexpr uint64_t kChanges = 12;
  for (uint64_t revision = 1; revision <= kChanges; ++revision) {
    if (revision % 4 == 0) daemon.Restart();
    ASSERT_OK(DumpAll(client, "job", revision % 2 == 0));
    ASSERT_OK(client.CreateChannel("c", {.capacity = 100, .producers = 100}));
    Producer producer = *client.NewProducer("c");
    ASSERT_OK(producer.Push({tensor}));
    ASSERT_OK(producer.Finish());
    v1::GetDumpStatusResponse status;
    while (status.ranks_size() < 3) status = *client.WaitForRanks("job");
    for (const v1::Rank& rank : status.ranks()) {
      EXPECT_EQ(rank.applied_revision(), revision);
      EXPECT_EQ(rank.run(), status.ranks(0).run());
    }
  }
  while (watch.Next()->snapshot().own().revision() < kChanges) {
  }
}

}  // namespace

}  // namespace headrace
