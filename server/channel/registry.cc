#include "server/channel/registry.h"

#include <glog/logging.h>

#include <algorithm>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/wire/one_line.h"
#include "server/channel/options.h"

namespace headrace::server {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kMaxPageSize = 100;
constexpr Duration kLastWriteTime = std::chrono::seconds(2);

absl::Status Stopping() { return absl::UnavailableError("the daemon is stopping"); }

v1::Channel Describe(const std::string& name,
                     const absl::StatusOr<std::shared_ptr<Channel>>& entry) {
  if (entry.ok()) {
    Channel& channel = **entry;
    MutexLock lock(channel.mutex);
    return channel.Describe();
  }
  v1::Channel info;
  info.set_name(name);
  info.set_state(v1::CHANNEL_STATE_DAMAGED);
  info.set_state_detail(std::string(entry.status().message()));
  return info;
}

absl::StatusOr<std::shared_ptr<Channel>> UnlessDamaged(
    const absl::StatusOr<std::shared_ptr<Channel>>& entry) {
  if (!entry.ok()) return entry;
  Channel& channel = **entry;
  MutexLock lock(channel.mutex);
  HEADRACE_RETURN_IF_ERROR(channel.damage());
  return entry;
}

bool Exhausted(Channel& channel) {
  MutexLock lock(channel.mutex);
  return channel.queue().exhausted();
}

// The ranks by which a position that was saved before now counts its rounds.
uint32_t RanksOfPositions(Channel& channel) {
  MutexLock lock(channel.mutex);
  Queue& queue = channel.queue();
  const uint32_t earlier = queue.origin().earlier_ranks();
  return earlier > 0 && !queue.groups().front().AnyHasRead() ? earlier : channel.options().ranks();
}

}  // namespace

absl::Status DiskIsSlow(const std::string& channel) {
  return absl::UnavailableError(absl::StrCat("the disk under channel ", Quote(channel),
                                             " has not answered for ", Seconds(kDiskPatience),
                                             " s"));
}

bool SpawnThread(std::function<void()> body) {
  try {
    std::thread(std::move(body)).detach();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

auto Registry::BeginChange(const std::string& name, uint64_t reserved_bytes) {
  return absl::Cleanup([this, change = changing_.emplace(name, reserved_bytes).first] {
    mutex_.AssertHeld();
    changing_.erase(change);
    changed_.NotifyAll();
  });
}

Registry::Registry(Options options)
    : options_(std::move(options)),
      instance_id_(RandomHex(8)),
      headroom_(std::make_shared<Headroom>(options_.memory_limit_bytes)) {}

absl::StatusOr<std::unique_ptr<Registry>> Registry::Open(Options options) {
  HEADRACE_RETURN_IF_ERROR(MakeFolder(options.folder));
  std::unique_ptr<Registry> registry(new Registry(std::move(options)));
  MutexLock lock(registry->mutex_);
  std::error_code error;
  const fs::directory_iterator listing(registry->options_.folder, error);
  if (error) return FailedPrecondition(registry->options_.folder.string(), ": ", error.message());
  for (const fs::path& folder : std::vector<fs::path>(begin(listing), end(listing))) {
    const std::string name = folder.filename();
    if (absl::StartsWith(name, ".deleted-")) fs::remove_all(folder, error);
    if (!CheckName("channel", name).ok()) continue;
    Entry entry = Channel::Recover(name, {folder, registry->options_.spawn}, registry->headroom(),
                                   registry->options_.memory_limit_bytes);
    if (entry.ok() && *entry) (*entry)->set_observer(registry->options_.observer);
    if (!entry.ok()) {
      entry = absl::DataLossError(absl::StrCat(
          "the log of channel ", Quote(name), " is damaged: ", entry.status().message(),
          ". Delete the channel, or create it with a new run"));
      LOG(ERROR) << entry.status().message();
    } else if (*entry == nullptr) {
      continue;
    } else {
      LOG(INFO) << "Recovered channel " << name << " with " << Describe(name, entry).depth()
                << " batches";
    }
    registry->channels_.emplace(name, std::move(entry));
  }
  return registry;
}

absl::StatusOr<v1::CreateChannelResponse> Registry::Create(
    const v1::CreateChannelRequest& request) {
  const std::string& name = request.name();
  HEADRACE_RETURN_IF_ERROR(CheckName("channel", name));
  HEADRACE_ASSIGN_OR_RETURN(v1::ChannelOptions options, CompleteOptions(request.options()));
  options.clear_max_capacity_bytes();
  if (!request.options().has_capacity_bytes()) {
    const uint64_t limit = std::max<uint64_t>(options_.memory_limit_bytes, 1);
    options.set_capacity_bytes(std::min(kFirstCapacityBytes, limit));
    options.set_max_capacity_bytes(limit);
  }
  MutexLock lock(mutex_);
  HEADRACE_RETURN_IF_ERROR(AwaitChange(name));
  if (draining_) return Stopping();

  v1::CreateChannelResponse response;
  absl::Status farewell;
  uint32_t earlier_ranks = 0;
  if (const auto found = channels_.find(name); found != channels_.end()) {
    const Entry old = UnlessDamaged(found->second);
    if (old.ok()) earlier_ranks = RanksOfPositions(**old);
    if (!options.run().empty() && (!old.ok() || options.run() != (*old)->options().run())) {
      farewell = ChannelClosed("channel ", Quote(name), " was started afresh for run ",
                               Quote(options.run()));
    } else if (!old.ok()) {
      return old.status();
    } else if (!Exhausted(**old)) {
      *response.mutable_channel() = Describe(name, old);
      // One that has grown agrees with what it began with, and with what it shows.
      const bool as_begun = options.capacity_bytes() == (*old)->options().capacity_bytes();
      const std::string differences = DescribeDifferences(
          as_begun ? (*old)->options() : response.channel().options(), request.options(), options);
      if (!differences.empty()) {
        return absl::AlreadyExistsError(
            absl::StrCat("channel ", Quote(name), " exists with other options: ", differences,
                         ". Delete it, or give a new run to start it afresh"));
      }
      return response;
    }
  }
  HEADRACE_RETURN_IF_ERROR(CheckRoomFor(name, options.capacity_bytes()));
  const auto change = BeginChange(name, options.capacity_bytes());
  ForgetFinished(options.durable());
  HEADRACE_RETURN_IF_ERROR(Discard(name, farewell));
  Entry made;
  {
    std::optional<MutexUnlock> unlock;
    if (options.durable()) unlock.emplace(mutex_);
    made = Channel::Create(name, options, {options_.folder / name, options_.spawn}, headroom(),
                           earlier_ranks);
  }
  channels_.erase(name);
  if (draining_) return Stopping();
  HEADRACE_ASSIGN_OR_RETURN(auto channel, std::move(made));
  channel->set_observer(options_.observer);
  LOG(INFO) << "Created channel " << name << ": " << OneLine(options);
  *response.mutable_channel() = Describe(name, channel);
  response.set_created(true);
  channels_.emplace(name, std::move(channel));
  return response;
}

v1::ListChannelsResponse Registry::List(const v1::ListChannelsRequest& request) {
  const uint32_t page_size =
      request.page_size() == 0 ? kMaxPageSize : std::min(request.page_size(), kMaxPageSize);
  v1::ListChannelsResponse response;
  MutexLock lock(mutex_);
  for (auto next = channels_.upper_bound(request.page_token()); next != channels_.end(); ++next) {
    if (std::cmp_equal(response.channels_size(), page_size)) {
      response.set_next_page_token(response.channels().rbegin()->name());
      break;
    }
    *response.add_channels() = Describe(next->first, next->second);
  }
  return response;
}

absl::StatusOr<v1::Channel> Registry::Get(const std::string& name) {
  MutexLock lock(mutex_);
  HEADRACE_RETURN_IF_ERROR(AwaitChange(name));
  const auto found = channels_.find(name);
  if (found == channels_.end()) return NotFound(name);
  return Describe(name, found->second);
}

absl::Status Registry::Delete(const std::string& name) {
  MutexLock lock(mutex_);
  HEADRACE_RETURN_IF_ERROR(AwaitChange(name));
  if (!channels_.contains(name)) return NotFound(name);
  const auto change = BeginChange(name, 0);
  HEADRACE_RETURN_IF_ERROR(Discard(name, ChannelClosed("channel ", Quote(name), " was deleted")));
  channels_.erase(name);
  LOG(INFO) << "Deleted channel " << name;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Channel>> Registry::Find(const std::string& name,
                                                        const v1::Attachment* resume) {
  MutexLock lock(mutex_);
  if (draining_) return Stopping();
  const auto found = channels_.find(name);
  if (found != channels_.end()) {
    const Entry& entry = found->second;
    if (resume == nullptr || !entry.ok() ||
        (*entry)->incarnation_id() == resume->incarnation_id()) {
      return entry;
    }
  }
  if (resume == nullptr) return NotFound(name);
  if (resume->instance_id() == instance_id_) {
    return ChannelClosed("channel ", Quote(name), " was deleted or started afresh");
  }
  return absl::DataLossError(
      absl::StrCat("the daemon restarted and no longer has the batches of channel ", Quote(name),
                   "; a durable channel would have kept them"));
}

void Registry::BeginDrain() {
  MutexLock lock(mutex_);
  draining_ = true;
  for (const auto& [name, entry] : channels_) {
    if (!entry.ok()) continue;
    Channel& channel = **entry;
    MutexLock channel_lock(channel.mutex);
    channel.BeginDrain();
  }
}

bool Registry::Drained() {
  MutexLock lock(mutex_);
  return std::none_of(channels_.begin(), channels_.end(), [](const auto& named) {
    if (!named.second.ok()) return false;
    Channel& channel = **named.second;
    MutexLock channel_lock(channel.mutex);
    const std::vector<Member*> members = channel.members();
    return std::any_of(members.begin(), members.end(), std::mem_fn(&Member::Busy));
  });
}

void Registry::Close() {
  std::map<std::string, Entry> channels;
  {
    MutexLock lock(mutex_);
    draining_ = true;
    channels.swap(channels_);
  }
  const Time deadline = Clock::now() + kLastWriteTime;
  for (const auto& [name, entry] : channels) {
    if (!entry.ok()) continue;
    Channel& channel = **entry;
    MutexLock lock(channel.mutex);
    const uint64_t depth = channel.queue().stored().batches;
    LOG_IF(WARNING, depth > 0 && !channel.options().durable())
        << "Channel " << name << " is not durable; discarding " << depth
        << " unacknowledged batches";
    channel.Close(Stopping());
    channel.AwaitWriter(deadline);
  }
}

bool Registry::draining() {
  MutexLock lock(mutex_);
  return draining_;
}

size_t Registry::size() {
  MutexLock lock(mutex_);
  return channels_.size();
}

absl::Status Registry::NotFound(const std::string& name) const {
  std::vector<std::string> known;
  for (const auto& named : channels_) known.push_back(named.first);
  return UnknownName("channel", name, known);
}

absl::Status Registry::AwaitChange(const std::string& name) {
  for (const Time deadline = Clock::now() + kDiskPatience; changing_.contains(name);) {
    if (Clock::now() >= deadline) return DiskIsSlow(name);
    changed_.WaitUntil(mutex_, deadline);
  }
  return absl::OkStatus();
}

// With no farewell, attached consumers stay to hear of the data's end.
absl::Status Registry::Discard(const std::string& name, const absl::Status& farewell) {
  const auto found = channels_.find(name);
  if (found == channels_.end()) return absl::OkStatus();
  const std::shared_ptr<Channel> channel = found->second.value_or(nullptr);
  const bool stored = !channel || channel->options().durable();
  std::optional<MutexUnlock> unlock;
  if (stored) unlock.emplace(mutex_);
  if (channel) {
    MutexLock lock(channel->mutex);
    channel->Disown();
    if (!farewell.ok()) channel->Close(farewell);
    // It could otherwise write into the folder of the name's next channel.
    if (!channel->AwaitWriter(Clock::now() + kDiskPatience)) return DiskIsSlow(name);
  }
  if (!stored) return absl::OkStatus();
  return LogFiles::Remove(options_.folder / name, !channel || Syncs(channel->options()));
}

// Only a durable channel's creation forgets durable ones, since that takes the disk.
void Registry::ForgetFinished(bool durable) {
  while (true) {
    std::vector<std::pair<Time, std::string_view>> finished, with_states;
    uint64_t state_bytes = 0;
    for (const auto& [name, entry] : channels_) {
      if (!entry.ok() || (*entry)->options().durable() != durable || changing_.contains(name))
        continue;
      const Channel::Usage usage = UsageOf(**entry);
      if (!usage.finished || !usage.idle_since) continue;
      finished.emplace_back(*usage.idle_since, name);
      if (usage.state_bytes > 0) with_states.push_back(finished.back());
      state_bytes += usage.state_bytes;
    }
    const bool too_large = with_states.size() > 1 && state_bytes > headroom_->size() / 16;
    if (!too_large && finished.size() < kKeptFinishedChannels) return;
    const std::string name(std::ranges::min(too_large ? with_states : finished).second);
    const auto change = BeginChange(name, 0);
    if (!Discard(name, ChannelClosed("channel ", Quote(name), " had finished long ago")).ok())
      return;
    channels_.erase(name);
  }
}

}  // namespace headrace::server
