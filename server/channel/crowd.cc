#include "server/channel/crowd.h"

#include <algorithm>

namespace headrace::server {

void Crowd::Tally::Move(std::optional<uint32_t>& counted, std::optional<uint32_t> epoch) {
  if (counted == epoch) return;
  const auto place_of = [this](uint32_t wanted) {
    return std::ranges::lower_bound(counts_, std::pair(wanted, 0u));
  };
  if (counted) {
    if (const auto place = place_of(*counted); --place->second == 0) counts_.erase(place);
  }
  counted = epoch;
  if (!epoch) return;
  auto place = place_of(*epoch);
  if (place == counts_.end() || place->first != *epoch) place = counts_.emplace(place, *epoch, 0);
  ++place->second;
}

std::optional<uint32_t> Crowd::Tally::first() const {
  return counts_.empty() ? std::nullopt : std::optional(counts_.front().first);
}

void Crowd::Update(Reader& reader) {
  const auto epoch_if = [&](bool holds) {
    return holds && !reader.at_end ? std::optional(reader.epoch) : std::nullopt;
  };
  waiting_.Move(reader.counted.waiting, epoch_if(reader.waiting));
  wanting_.Move(reader.counted.wanting, epoch_if(reader.wants()));
  wanters_.Set(reader, reader.counted.wanting.has_value());
  const bool holds = reader.untaken() > 0;
  untaken_.Move(reader.counted.untaken,
                holds && reader.first_untaken().kind == Handout::Kind::kBatch
                    ? std::optional(reader.first_untaken().position.epoch)
                    : std::nullopt);
  const Reader::Rest rest = holds            ? Reader::Rest::kHolding
                            : reader.wants() ? Reader::Rest::kWanting
                                             : Reader::Rest::kRoomy;
  if (rest != reader.rest) resting(std::exchange(reader.rest, rest)).Set(reader, false);
  resting(rest).Set(reader, reader.idle);
}

void Crowd::Remove(Reader& reader) {
  waiting_.Move(reader.counted.waiting, std::nullopt);
  wanting_.Move(reader.counted.wanting, std::nullopt);
  untaken_.Move(reader.counted.untaken, std::nullopt);
  resting(reader.rest).Set(reader, false);
  wanters_.Set(reader, false);
}

}  // namespace headrace::server
