#include "core/rpc/byte_buffer.h"

#include <cstring>

#include "core/base/status.h"

namespace headrace {
namespace {

grpc::Slice ReferTo(Piece piece) {
  using Owner = std::shared_ptr<const void>;
  return {const_cast<std::byte*>(piece.bytes.data()), piece.bytes.size(),
          [](void* owner) { delete static_cast<Owner*>(owner); },
          new Owner(std::move(piece.owner))};
}

}  // namespace

absl::StatusOr<IncomingMessage> FromByteBuffer(grpc::ByteBuffer& buffer,
                                               std::vector<grpc::Slice>& slices) {
  if (!buffer.Dump(&slices).ok()) return InvalidArgument("the message cannot be decompressed");
  buffer.Clear();
  SpanReader input;
  for (const grpc::Slice& slice : slices) {
    input.Append(std::as_bytes(std::span(slice.begin(), slice.size())));
  }
  return SplitMessage(std::move(input));
}

grpc::ByteBuffer ToByteBuffer(OutgoingMessage message) {
  const size_t data_bytes = SizesOf(message).data;
  std::vector<grpc::Slice> slices;
  for (Piece& piece : JoinSmallPieces(std::move(message.fields) + DataFieldPrefix(data_bytes),
                                      std::move(message.data)))
    slices.push_back(ReferTo(std::move(piece)));
  if (slices.empty()) slices.emplace_back();
  return {slices.data(), slices.size()};
}

}  // namespace headrace
