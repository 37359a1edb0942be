#ifndef HEADRACE_CORE_WIRE_SLICE_CODEC_H_
#define HEADRACE_CORE_WIRE_SLICE_CODEC_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/units.h"
#include "core/wire/span_reader.h"

// The data RPCs are ordinary Protobuf, but their bulk field is never copied into
// a message object: it is cut out of the received slices, and sent from the
// memory where it lies.

namespace headrace {

// The number of the bulk `bytes` field in every message that has one.
inline constexpr int kDataField = 3;

// Data is sent in messages of about this size, which gRPC moves fastest.
inline constexpr size_t kChunkBytes = 600 * kKiB;
// Each message of a push also brings an answer and wakes a consumer, so there they are larger.
inline constexpr size_t kPushMessageBytes = 4 * kChunkBytes;
// On a link they are smaller, so that several fit in a ring, or in the cache.
inline constexpr size_t kLinkMessageBytes = 256 * kKiB;
// Where data can land in its place, the header of a larger batch goes ahead in a message of its
// own.
inline constexpr size_t kMaxJoinedBatchBytes = kLinkMessageBytes / 2;
// No further batch joins a message whose other fields have passed this.
inline constexpr size_t kMaxHeaderBytesPerMessage = 128 * kKiB;

// The largest message that either end accepts.
inline constexpr size_t kMaxMessageBytes = 16 * kMiB;
// The most that the other fields of one message may take.
inline constexpr size_t kMaxFieldBytes = 2 * kMiB;

// What a stream's messages go through. Rings and striped connections have buffers of their own. On
// one socket, data lands where it belongs if its header has gone ahead.
enum class Carriage { kGrpc, kBuffered, kSocket };

struct IncomingMessage {
  std::string fields;  // Every other field, still encoded.
  SpanReader data;     // Points into the input.
};

// Separates the data field as generated code would read it: in any position, and
// the last one if it is repeated. Fails on broken framing; what is inside the
// other fields is for their parser to judge.
absl::StatusOr<IncomingMessage> SplitMessage(SpanReader input);

// Bytes to send, and what keeps them alive until gRPC has let go of them.
struct Piece {
  ByteSpan bytes;
  std::shared_ptr<const void> owner;
};

struct OutgoingMessage {
  std::string fields;
  std::vector<Piece> data;
};

// What a message begins with on a Link.
struct MessageSizes {
  uint32_t fields = 0;
  uint32_t data = 0;
};
MessageSizes SizesOf(const OutgoingMessage& message);
// Those, and then its fields.
std::string HeadOf(const OutgoingMessage& message);

// `head` and then `data`, with neighbours that are too small to be worth a part of their own
// copied together. No piece is empty.
std::vector<Piece> JoinSmallPieces(std::string head, std::vector<Piece> data);

// The tag and length that go between `fields` and `data_bytes` bytes of data.
std::string DataFieldPrefix(size_t data_bytes);

// One batch's data, handed out a chunk at a time. It shares the ownership of its pieces. Not
// thread-safe.
class Gather {
 public:
  void Append(Piece piece);
  size_t remaining() const { return remaining_; }

  // Moves up to `limit` bytes to `out`, and returns how many.
  size_t Take(size_t limit, std::vector<Piece>& out);

 private:
  absl::InlinedVector<Piece, 2> pieces_;
  size_t index_ = 0;
  size_t remaining_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_CORE_WIRE_SLICE_CODEC_H_
