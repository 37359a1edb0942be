#ifndef HEADRACE_SERVER_CHANNEL_PAYLOAD_H_
#define HEADRACE_SERVER_CHANNEL_PAYLOAD_H_

#include <functional>
#include <memory>
#include <string>

#include "core/wire/batch_header.h"
#include "server/channel/arena.h"
#include "server/channel/log_files.h"

namespace headrace::server {

// One stored batch, shared by every group. It never changes once it is accepted, so any thread may
// read it.
struct Payload {
  std::shared_ptr<const v1::BatchHeader> header;
  BatchLayout layout;
  std::shared_ptr<Block> block;
  LogPin log_segment;          // Null unless the channel is durable.
  bool recovered = false;      // From the log, so it may have been delivered before.
  bool shares_header = false;  // With its producer's batch before, which has paid for it.
};

// Sees each batch that a channel accepts, under that channel's mutex. It pays the headroom for what
// it keeps.
using BatchObserver = std::function<void(const std::string& channel, uint64_t sequence,
                                         const Payload& payload, Headroom& headroom)>;

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_PAYLOAD_H_
