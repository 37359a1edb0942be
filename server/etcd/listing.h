#ifndef HEADRACE_SERVER_ETCD_LISTING_H_
#define HEADRACE_SERVER_ETCD_LISTING_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/etcd/etcd.h"

namespace headrace::server {

// The keys under one prefix, without it, as a cluster had them at one revision.
struct Listing {
  struct Change {
    std::string key;
    // Nothing for a deletion.
    std::optional<Etcd::Entry> entry;
  };

  // What turns this into `next`.
  std::vector<Change> ChangesTo(const Listing& next) const;
  // False if `next` cannot have come of this by further writes: etcd has been restored or replaced.
  bool LeadsTo(const Listing& next) const;
  // Null if there is none.
  const Etcd::Entry* Find(const std::string& key) const;

  uint64_t cluster = 0;
  int64_t revision = 0;
  std::map<std::string, Etcd::Entry> entries;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ETCD_LISTING_H_
