#ifndef HEADRACE_TESTS_SUPPORT_LOCAL_DAEMON_H_
#define HEADRACE_TESTS_SUPPORT_LOCAL_DAEMON_H_

#include <memory>

#include "client/client.h"
#include "server/api/features.h"
#include "server/etcd/etcd_store.h"
#include "server/fleet/fleet.h"
#include "server/http/http_server.h"
#include "server/rpc/handover_server.h"
#include "server/rpc/rpc_server.h"
#include "server/settings/sqlite_store.h"
#include "tests/support/matchers.h"

namespace headrace {

// The daemon's parts inside the test's process, where a sanitizer sees both ends.
class LocalDaemon {
 public:
  // With the URL of an etcd, it joins that fleet.
  explicit LocalDaemon(std::string etcd_url = "") : etcd_url_(std::move(etcd_url)) { Start({}); }
  ~LocalDaemon() { Stop(); }

  std::string address() const { return server_->address().ToString(); }
  int http_port() const { return http_->address().port; }
  Client Connect(const ClientOptions& options = {}) const {
    return *Client::Connect(address(), options);
  }

  // Keeps the state folder and the port.
  void Restart() {
    const server::Address address = server_->address();
    Stop();
    Start(address);
  }

 private:
  void Start(const server::Address& address) {
    std::filesystem::create_directories(folder_);
    auto listener =
        *server::Listener::Bind(address, /*max_connections=*/1024, std::chrono::seconds(15));
    server::Features::Options options = {folder_, folder_ / "dumps", 4 * kGiB};
    if (!etcd_url_.empty()) {
      etcd_ = *server::Etcd::Connect(*server::EtcdOptions::FromUrl(etcd_url_));
      directory_ = *server::Directory::Open(*etcd_, folder_ / "fleet.db");
      options.jobs_elsewhere = std::bind_front(&server::Directory::JobNames, directory_.get());
    }
    features_ = *server::Features::Open(
        options, etcd_ ? server::NewEtcdStore(*etcd_, folder_)
                       : *server::OpenSqliteStore(folder_ / server::kSqliteStoreFile));
    server::Registry& registry = *features_->channels;
    links_ = *server::Links::Start(2, features_->channels->headroom());
    handover_ = *server::HandoverServer::Start(folder_, registry.instance_id(), registry.tickets(),
                                               *links_);
    if (etcd_)
      fleet_.emplace(*etcd_, *directory_, *features_->jobs, listener->address().ToString(),
                     [] { return Credentials(); });
    api_.emplace(*features_, folder_, handover_->path(), fleet_ ? &*fleet_ : nullptr);
    metrics_.emplace(*features_, nullptr);
    server_ = *server::RpcServer::Start(
        std::move(listener),
        {.data_threads = 3, .observer = std::bind_front(&server::Metrics::ObserveCall, &*metrics_)},
        *api_, tokens_, *links_);
    http_ = *server::HttpServer::Start({}, *api_, tokens_, *metrics_);
  }

  void Stop() {
    features_->channels->Close();
    if (fleet_) fleet_->Leave();
    http_.reset();
    server_.reset();
    fleet_.reset();
    metrics_.reset();
    handover_.reset();
    links_.reset();
    features_.reset();
    directory_.reset();
    etcd_.reset();
  }

  const std::filesystem::path folder_ = ScratchPath();
  const std::string etcd_url_;
  const server::Tokens tokens_;
  std::unique_ptr<server::Etcd> etcd_;
  std::unique_ptr<server::Directory> directory_;
  std::unique_ptr<server::Features> features_;
  std::unique_ptr<server::Links> links_;
  std::unique_ptr<server::HandoverServer> handover_;
  std::optional<server::Metrics> metrics_;
  std::optional<server::Fleet> fleet_;
  std::optional<server::Api> api_;
  std::unique_ptr<server::RpcServer> server_;
  std::unique_ptr<server::HttpServer> http_;
};

}  // namespace headrace

#endif  // HEADRACE_TESTS_SUPPORT_LOCAL_DAEMON_H_
