#ifndef HEADRACE_SERVER_CHANNEL_CROWD_H_
#define HEADRACE_SERVER_CHANNEL_CROWD_H_

#include <array>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "server/channel/reader.h"

namespace headrace::server {

// What the readers that share a lane need to know of each other, kept up as each changes, so that
// no question takes a walk over them. Not thread-safe.
class Crowd {
 public:
  // How many readers there are for each epoch, in order. Few epochs are being read at once.
  class Tally {
   public:
    // Counts a reader under `epoch` instead of `counted`, which it updates.
    void Move(std::optional<uint32_t>& counted, std::optional<uint32_t> epoch);
    std::optional<uint32_t> first() const;
    // The last for which `matches` is true.
    template <typename Predicate>
    std::optional<uint32_t> FindLast(Predicate matches) const {
      for (auto each = counts_.rbegin(); each != counts_.rend(); ++each) {
        if (matches(each->first)) return each->first;
      }
      return std::nullopt;
    }

   private:
    absl::InlinedVector<std::pair<uint32_t, uint32_t>, 2> counts_;
  };
  using Resting = Chain<Reader, &Reader::rest_link>;
  using Wanters = Chain<Reader, &Reader::want_link>;

  // Follows every change to a reader.
  void Update(Reader& reader);
  void Remove(Reader& reader);

  // By the epoch that they read.
  const Tally& waiting() const { return waiting_; }
  const Tally& wanting() const { return wanting_; }
  // By the epoch of the batch that they are to take next.
  const Tally& untaken() const { return untaken_; }
  // The idle readers, longest first. One that is taken out is back after its next Update().
  Resting& resting(Reader::Rest rest) { return resting_[static_cast<size_t>(rest)]; }
  // Likewise, those that are counted in wanting().
  Wanters& wanters() { return wanters_; }

 private:
  Tally waiting_;
  Tally wanting_;
  Tally untaken_;
  std::array<Resting, 3> resting_;
  Wanters wanters_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_CHANNEL_CROWD_H_
