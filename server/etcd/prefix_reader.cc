#include "server/etcd/prefix_reader.h"

#include "core/base/status.h"
#include "core/base/units.h"

namespace headrace::server {
namespace {

namespace api = etcdserverpb;

// etcd limits a page by its keys, and not its bytes. So many of the largest values fit a message.
constexpr int64_t kLeastPageKeys = 8;
constexpr int64_t kMostPageKeys = 256;
constexpr auto kPageTime = std::chrono::seconds(20);

}  // namespace

absl::StatusOr<Listing> PrefixReader::List() {
  Listing listing;
  api::RangeRequest request;
  request.set_key(prefix_);
  request.set_range_end(EndOfPrefix(prefix_));
  request.set_limit(kLeastPageKeys);
  while (true) {
    api::RangeResponse page;
    const absl::Status status = link_->Call(
        [&](EtcdLink::Stubs& stubs, grpc::ClientContext& context) {
          return stubs.keys.Range(&context, request, &page);
        },
        Clock::now() + kPageTime, &canceller_);
    if (absl::IsResourceExhausted(status) && request.limit() > kLeastPageKeys) {
      request.set_limit(kLeastPageKeys);
      continue;
    }
    HEADRACE_RETURN_IF_ERROR(status);
    if (listing.revision == 0) {
      listing.cluster = page.header().cluster_id();
      listing.revision = page.header().revision();
      request.set_revision(listing.revision);
    }
    for (const api::KeyValue& each : page.kvs()) {
      if (each.key().starts_with(prefix_))
        listing.entries[each.key().substr(prefix_.size())] = {each.value(), each.mod_revision()};
    }
    if (!page.more() || page.kvs().empty()) return listing;
    request.set_key(page.kvs().rbegin()->key() + '\0');
    if (page.ByteSizeLong() < kMiB) request.set_limit(std::min(2 * request.limit(), kMostPageKeys));
  }
}

absl::Status PrefixReader::Watch(int64_t revision, Take take) {
  absl::Status ended = absl::AbortedError("the watch has ended");
  const auto watch = [&](EtcdLink::Stubs& stubs, grpc::ClientContext& context) {
    api::WatchRequest request;
    request.mutable_create()->set_key(prefix_);
    request.mutable_create()->set_range_end(EndOfPrefix(prefix_));
    request.mutable_create()->set_start_revision(revision + 1);
    const auto stream = stubs.watches.Watch(&context);
    stream->Write(request);
    api::WatchResponse response;
    while (stream->Read(&response) && !response.canceled()) {
      std::vector<Listing::Change> changes;
      for (const api::WatchResponse::Event& event : response.events()) {
        if (!event.kv().key().starts_with(prefix_)) continue;
        revision = event.kv().mod_revision();
        Listing::Change& change = changes.emplace_back();
        change.key = event.kv().key().substr(prefix_.size());
        if (event.type() == api::WatchResponse::Event::TYPE_PUT)
          change.entry = Etcd::Entry{event.kv().value(), revision};
      }
      if (!changes.empty()) take(changes, revision);
    }
    if (!response.canceled()) return stream->Finish();
    ended = absl::AbortedError(response.compact_revision() > 0
                                   ? "the watch has fallen behind a compaction"
                                   : response.cancel_reason());
    context.TryCancel();
    stream->Finish();
    return grpc::Status::OK;
  };
  HEADRACE_RETURN_IF_ERROR(link_->Call(watch, kNever, &canceller_));
  return ended;
}

}  // namespace headrace::server
