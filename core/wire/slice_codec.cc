#include "core/wire/slice_codec.h"

#include <optional>

#include "core/base/status.h"

namespace headrace {
namespace {

enum WireType { kVarint, kFixed64, kDelimited, kStartGroup, kEndGroup, kFixed32 };

constexpr int kMaxVarintBytes = 10;
constexpr int kMaxTagBytes = 5;
constexpr uint32_t kDataTag = kDataField << 3 | kDelimited;

// Reads a varint and appends its bytes to `copy`.
std::optional<uint64_t> ReadVarint(SpanReader& input, int max_bytes, std::string& copy) {
  uint64_t value = 0;
  for (int i = 0; i < max_bytes && input.remaining() > 0; ++i) {
    const auto byte = static_cast<uint8_t>(input.Next(1)[0]);
    copy.push_back(static_cast<char>(byte));
    value |= uint64_t{byte & 0x7Fu} << (7 * i);
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// Reads up to a field's body, and returns the body's length.
std::optional<uint64_t> ReadUpToBody(SpanReader& input, uint32_t tag, std::string& copy) {
  switch (tag & 7) {
    case kVarint:
      return ReadVarint(input, kMaxVarintBytes, copy) ? std::optional<uint64_t>(0) : std::nullopt;
    case kFixed64:
      return 8;
    case kDelimited:
      return ReadVarint(input, kMaxTagBytes, copy);
    case kStartGroup:
    case kEndGroup:
      return 0;
    case kFixed32:
      return 4;
    default:
      return std::nullopt;
  }
}

void AppendOrExtend(Piece piece, std::vector<Piece>& pieces) {
  Piece* const last = pieces.empty() ? nullptr : &pieces.back();
  if (last && piece.owner && last->owner == piece.owner &&
      last->bytes.data() + last->bytes.size() == piece.bytes.data()) {
    last->bytes = {last->bytes.data(), last->bytes.size() + piece.bytes.size()};
  } else {
    pieces.push_back(std::move(piece));
  }
}

}  // namespace

absl::StatusOr<IncomingMessage> SplitMessage(SpanReader input) {
  IncomingMessage message;
  std::string& fields = message.fields;
  int group_depth = 0;  // Inside an unknown group, the data field's number means something else.
  while (input.remaining() > 0) {
    const size_t field_start = fields.size();
    const std::optional<uint64_t> wide_tag = ReadVarint(input, kMaxTagBytes, fields);
    const auto tag = static_cast<uint32_t>(wide_tag.value_or(0));
    const auto length = wide_tag ? ReadUpToBody(input, tag, fields) : std::nullopt;
    if (!length || *length > input.remaining()) {
      return InvalidArgument("the message is not valid Protobuf: a field is malformed or cut off");
    }
    if (tag == kDataTag && group_depth == 0) {
      fields.resize(field_start);
      message.data = {};
      input.Visit(*length, [&](ByteSpan part) { message.data.Append(part); });
      continue;
    }
    if (fields.size() + *length > kMaxFieldBytes) {
      return InvalidArgument("the message has over ", FormatBytes(kMaxFieldBytes),
                             " of fields besides its data");
    }
    if ((tag & 7) == kStartGroup) ++group_depth;
    if ((tag & 7) == kEndGroup) --group_depth;
    input.Visit(*length, [&](ByteSpan part) {
      fields.append(reinterpret_cast<const char*>(part.data()), part.size());
    });
  }
  return message;
}

MessageSizes SizesOf(const OutgoingMessage& message) {
  MessageSizes sizes = {static_cast<uint32_t>(message.fields.size())};
  for (const Piece& piece : message.data) sizes.data += piece.bytes.size();
  return sizes;
}

std::string HeadOf(const OutgoingMessage& message) {
  const MessageSizes sizes = SizesOf(message);
  return std::string(reinterpret_cast<const char*>(&sizes), sizeof(sizes)) + message.fields;
}

std::vector<Piece> JoinSmallPieces(std::string head, std::vector<Piece> data) {
  constexpr size_t kMinReferredBytes = 2 * kKiB;
  std::vector<Piece> joined;
  joined.reserve(data.size() + 1);
  const auto close_head = [&] {
    if (head.empty()) return;
    auto owner = std::make_shared<const std::string>(std::exchange(head, {}));
    const ByteSpan bytes = std::as_bytes(std::span(*owner));
    joined.push_back({bytes, std::move(owner)});
  };
  for (Piece& piece : data) {
    if (piece.bytes.size() < kMinReferredBytes) {
      head.append(reinterpret_cast<const char*>(piece.bytes.data()), piece.bytes.size());
    } else {
      close_head();
      joined.push_back(std::move(piece));
    }
  }
  close_head();
  return joined;
}

std::string DataFieldPrefix(size_t data_bytes) {
  if (data_bytes == 0) return "";
  std::string prefix(1, kDataTag);
  for (; data_bytes >= 0x80; data_bytes >>= 7)
    prefix.push_back(static_cast<char>(data_bytes | 0x80));
  prefix.push_back(static_cast<char>(data_bytes));
  return prefix;
}

void Gather::Append(Piece piece) {
  if (piece.bytes.empty()) return;
  remaining_ += piece.bytes.size();
  pieces_.push_back(std::move(piece));
}

size_t Gather::Take(size_t limit, std::vector<Piece>& out) {
  const size_t count = std::min(limit, remaining_);
  for (size_t left = count; left > 0;) {
    Piece& piece = pieces_[index_];
    if (piece.bytes.size() <= left) {
      left -= piece.bytes.size();
      AppendOrExtend(std::move(piece), out);
      ++index_;
    } else {
      out.push_back({piece.bytes.first(left), piece.owner});
      piece.bytes = piece.bytes.subspan(left);
      left = 0;
    }
  }
  remaining_ -= count;
  return count;
}

}  // namespace headrace
