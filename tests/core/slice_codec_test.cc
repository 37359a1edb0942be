#include "core/wire/slice_codec.h"

#include <google/protobuf/unknown_field_set.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "core/rpc/byte_buffer.h"
#include "tests/support/codec_oracle.h"
#include "tests/support/matchers.h"

namespace headrace {
namespace {

std::string RandomBytes(std::mt19937& random, size_t max_size) {
  std::string bytes(random() % (max_size + 1), '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// Some use the data field's number with another type, or inside a group.
void AddUnknownField(std::mt19937& random, google::protobuf::UnknownFieldSet& fields, int depth) {
  const int number = random() % 3 == 0 ? kDataField : 100 + static_cast<int>(random() % 100000);
  switch (random() % (depth < 3 ? 5 : 4)) {
    case 0:
      return fields.AddVarint(number, uint64_t{random()} << (random() % 33));
    case 1:
      return fields.AddFixed32(number, random());
    case 2:
      return fields.AddFixed64(number, random());
    case 3:
      return fields.AddLengthDelimited(number, RandomBytes(random, 20));
    default:
      return AddUnknownField(random, *fields.AddGroup(number), depth + 1);
  }
}

// Known and unknown fields in any order, with repeats.
std::string RandomMessage(std::mt19937& random) {
  std::string wire;
  for (size_t count = random() % 8; count > 0; --count) {
    v1::PushRequest part;
    const size_t kind = random() % 6;
    if (kind == 0) part.mutable_attach()->set_channel("train");
    if (kind == 1) part.add_batches()->mutable_header()->add_tensors()->add_shape(random());
    if (kind == 2) part.set_data(RandomBytes(random, 300));
    if (kind == 3) part.set_probe(random());
    if (kind >= 4) AddUnknownField(random, *part.GetReflection()->MutableUnknownFields(&part), 0);
    wire += part.SerializeAsString();
  }
  return wire;
}

TEST(SliceCodec, AgreesWithGeneratedCodeForAnyFieldOrderAndSplitPoint) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const std::string wire = RandomMessage(random);
    const auto expected = ReadWithProtobuf(wire);
    ASSERT_TRUE(expected);
    std::vector<size_t> everywhere(wire.size());
    std::iota(everywhere.begin(), everywhere.end(), 0);
    ASSERT_EQ(ReadWithSliceCodec(wire, everywhere), expected);
    for (const size_t cut : everywhere) ASSERT_EQ(ReadWithSliceCodec(wire, {cut}), expected) << cut;
  }
}

TEST(SliceCodec, AgreesWithGeneratedCodeOnDamagedMessages) {
  std::mt19937 random(2);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string wire = RandomMessage(random) + "\x48\x01";
    wire[random() % wire.size()] = static_cast<char>(random());
    if (random() % 2 == 0) wire.resize(random() % wire.size());
    const auto expected = ReadWithProtobuf(wire);
    ASSERT_EQ(ReadWithSliceCodec(wire, {wire.size() / 2}), expected) << round;
    refused += !expected;
  }
  EXPECT_GT(refused, 1000);
}

TEST(SliceCodec, WhatItSendsIsOrdinaryProtobuf) {
  std::mt19937 random(3);
  for (int round = 0; round < 100; ++round) {
    v1::PushRequest expected;
    expected.set_probe(round);
    OutgoingMessage message = {expected.SerializeAsString()};
    for (size_t count = random() % 5; count > 0; --count) {
      const auto piece = std::make_shared<std::string>(RandomBytes(random, 6000));
      *expected.mutable_data() += *piece;
      message.data.push_back({std::as_bytes(std::span(*piece)), piece});
    }
    grpc::Slice whole;
    ASSERT_TRUE(ToByteBuffer(std::move(message)).DumpToSingleSlice(&whole).ok());
    EXPECT_EQ(ReadWithProtobuf({whole.begin(), whole.end()}), expected.SerializeAsString());
  }
}

TEST(SliceCodec, OtherFieldsAreBounded) {
  v1::PushRequest request;
  request.set_abort(std::string(kMaxFieldBytes, 'x'));
  const std::string wire = request.SerializeAsString();
  SpanReader input;
  input.Append(std::as_bytes(std::span(wire)));
  EXPECT_ERROR(SplitMessage(input), "over 2 MiB of fields");
}

TEST(Gather, JoinsNeighboursOnlyIfOneOwnerKeepsBoth) {
  const std::vector<std::byte> memory(100);
  const auto one = std::make_shared<int>();
  const auto other = std::make_shared<int>();
  std::vector<Piece> sent;
  const auto send = [&](size_t offset, const std::shared_ptr<int>& owner) {
    Gather gather;
    gather.Append({ByteSpan(memory).subspan(offset, 10), owner});
    EXPECT_EQ(gather.Take(100, sent), 10);
  };
  send(0, one);
  send(10, one);
  send(20, other);
  send(40, other);
  ASSERT_EQ(sent.size(), 3);
  EXPECT_EQ(sent[0].bytes.data(), memory.data());
  EXPECT_EQ(sent[0].bytes.size(), 20);
}

}  // namespace

}  // namespace headrace
