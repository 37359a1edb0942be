#ifndef HEADRACE_SERVER_ETCD_ETCD_STORE_H_
#define HEADRACE_SERVER_ETCD_ETCD_STORE_H_

#include <filesystem>
#include <memory>

#include "server/etcd/etcd.h"
#include "server/settings/store.h"

namespace headrace::server {

// The store that a fleet shares, with its local copy in `folder`. `etcd` must outlive it.
std::unique_ptr<SettingsStore> NewEtcdStore(Etcd& etcd, const std::filesystem::path& folder);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_ETCD_ETCD_STORE_H_
