#ifndef HEADRACE_SERVER_ETCD_STORE_RECOVERY_H_
#define HEADRACE_SERVER_ETCD_STORE_RECOVERY_H_

#include <filesystem>

#include "absl/status/status.h"
#include "server/etcd/etcd.h"
#include "server/etcd/listing.h"

namespace headrace::server {

// The settings mirror's Vet. An etcd with no trace of settings gets those that this daemon `had`.
// One that has gone back in time is followed, once what it lacks is in a job file in `folder`.
absl::Status VetSettings(Etcd& etcd, const std::filesystem::path& folder, const Listing& had,
                         const Listing& found);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ETCD_STORE_RECOVERY_H_
