#ifndef HEADRACE_SERVER_CHANNEL_READER_H_
#define HEADRACE_SERVER_CHANNEL_READER_H_

#include <deque>
#include <optional>

#include "core/wire/position.h"
#include "server/base/chain.h"
#include "server/channel/amount.h"

namespace headrace::server {

class Member;

// A batch or an ending, as it goes to one consumer.
struct Handout {
  enum class Kind { kBatch, kEndOfEpoch, kEndOfData };

  Kind kind = Kind::kBatch;
  Position position;
  bool redelivered = false;
};

// One attached consumer. After Group::Join only its Group changes it. Its session owns it, and the
// channel's mutex guards it.
struct Reader {
  struct Outstanding {
    Handout handout;
    // The whole round's. Nothing for an ending, or for a batch that is another's.
    Amount round;
  };

  uint64_t token = 0;
  uint32_t lane = 0;  // Its rank times the replicas, plus its replica.
  // See v1.PopRequest.Attach.
  uint32_t prefetch = 0;
  uint64_t prefetch_bytes = 0;
  bool exclusive = false;
  Member* member = nullptr;

  // It has asked for a load, or is about to.
  bool loading = false;
  // Its lane's count of takes, less those of other consumers since it joined or restarted.
  uint64_t takes = 0;
  // The other ranks that have left since it last went on with a whole job. While there are any, it
  // may be what remains of a job that is dying.
  uint32_t outlived = 0;

  uint32_t epoch = 0;  // That of the next handout.
  bool at_end = false;
  bool waiting = false;

  // Handouts are counted from 0: acknowledged <= taken <= sent().
  uint64_t acknowledged = 0;
  uint64_t taken = 0;
  std::deque<Outstanding> outstanding;
  uint32_t held_batches = 0;
  Amount held;  // The rounds of those batches.
  uint64_t untaken_bytes = 0;

  // Its stream has nothing to send, and would send at once if it had.
  bool idle = false;
  // These are its Crowd's.
  enum class Rest { kWanting, kRoomy, kHolding } rest = Rest::kWanting;
  ChainLink<Reader> rest_link;
  ChainLink<Reader> want_link;
  struct Epochs {
    std::optional<uint32_t> waiting, wanting, untaken;
  } counted;

  // A client without prefetch never says that it waits, and takes all that it is sent.
  bool wants() const { return waiting || prefetch == 0; }
  uint64_t sent() const { return acknowledged + outstanding.size(); }
  uint64_t untaken() const { return sent() - taken; }
  const Handout& first_untaken() const { return outstanding[taken - acknowledged].handout; }
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_READER_H_
