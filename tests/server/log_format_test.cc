#include "server/channel/log_format.h"

#include <gtest/gtest.h>

#include "core/base/status.h"
#include "server/channel/options.h"
#include "server/channel/queue.h"
#include "tests/support/matchers.h"

namespace headrace::server {
namespace {

class LogFormat : public testing::Test {
 protected:
  LogFormat() {
    stored::Event event;
    *event.mutable_checkpoint() = Queue(*CompleteOptions({})).Save();
    Append(event, "");
    v1::TensorSpec& spec = *event.mutable_accepted()->mutable_header()->add_tensors();
    spec.set_name("x");
    spec.set_dtype(v1::DTYPE_INT32);
    spec.set_size_bytes(4);
    Append(event, "abcd");
    Append(event, "efgh");
  }

  void Append(const stored::Event& event, const std::string& data) {
    segment_ += EncodeRecord(event, std::as_bytes(std::span(data))) + data;
    ends_.push_back(segment_.size());
  }

  static absl::StatusOr<std::vector<LogRecord>> Decode(const std::string& segment) {
    std::vector<LogRecord> records;
    HEADRACE_RETURN_IF_ERROR(
        DecodeSegment(std::as_bytes(std::span(segment)), [&](const LogRecord& record) {
          records.push_back(record);
          return absl::OkStatus();
        }));
    return records;
  }

  std::string segment_ = SegmentPreamble();
  std::vector<size_t> ends_;
};

TEST_F(LogFormat, ATailTornAnywhereLosesOnlyItsOwnRecord) {
  for (size_t size = ends_[0]; size <= segment_.size(); ++size) {
    const auto records = Decode(segment_.substr(0, size));
    ASSERT_OK(records);
    EXPECT_EQ(records->size(), std::upper_bound(ends_.begin(), ends_.end(), size) - ends_.begin());
  }
  EXPECT_EQ(Decode(segment_ + std::string(100, '\0'))->size(), 3);
}

TEST_F(LogFormat, EveryFlippedBitIsDataLoss) {
  for (size_t bit = 0; bit < 8 * segment_.size(); ++bit) {
    std::string damaged = segment_;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    ASSERT_TRUE(absl::IsDataLoss(Decode(damaged).status())) << "bit " << bit;
  }
}

TEST_F(LogFormat, DamageIsAPowerCutOnlyPastTheLastSync) {
  segment_ += segment_.substr(ends_[1]);
  segment_.replace(0, kSegmentPreambleBytes, SegmentPreamble(ends_[1]));
  ASSERT_EQ(Decode(segment_)->size(), 4);
  for (size_t byte = 0; byte < segment_.size(); ++byte) {
    std::string damaged = segment_;
    damaged[byte] = static_cast<char>(damaged[byte] ^ 0x10);
    const auto records = Decode(damaged);
    if (byte < ends_[1]) {
      ASSERT_TRUE(absl::IsDataLoss(records.status())) << byte;
    } else {
      ASSERT_OK(records);
      ASSERT_EQ(records->size(), byte < ends_[2] ? 2 : 3) << byte;
    }
  }
  EXPECT_ERROR(Decode(segment_.substr(0, ends_[0]) + std::string(100, '\0')), "a wrong checksum");
}

TEST_F(LogFormat, AnotherVersionIsNamed) {
  segment_[12] = 9;
  EXPECT_ERROR(Decode(segment_), "format version 9, where this daemon reads 1");
}

TEST_F(LogFormat, ARecordThatPointsNowhereIsRefused) {
  stored::Event event;
  event.mutable_progress()->set_group(1);
  Append(event, "");
  EXPECT_ERROR(Decode(segment_), "makes no sense");
}

}  // namespace

}  // namespace headrace::server
