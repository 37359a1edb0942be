#include "server/etcd/listing.h"

#include <algorithm>

namespace headrace::server {

std::vector<Listing::Change> Listing::ChangesTo(const Listing& next) const {
  std::vector<Change> changes;
  for (const auto& [key, entry] : next.entries) {
    if (const Etcd::Entry* old = Find(key); !old || *old != entry) changes.push_back({key, entry});
  }
  for (const auto& old : entries) {
    if (!next.entries.contains(old.first)) changes.push_back({old.first, std::nullopt});
  }
  return changes;
}

bool Listing::LeadsTo(const Listing& next) const {
  if (revision == 0) return true;
  return next.cluster == cluster && next.revision >= revision &&
         std::ranges::all_of(next.entries, [this](const auto& each) {
           const Etcd::Entry* old = Find(each.first);
           return each.second.changed > revision || (old && *old == each.second);
         });
}

const Etcd::Entry* Listing::Find(const std::string& key) const {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : &found->second;
}

}  // namespace headrace::server
