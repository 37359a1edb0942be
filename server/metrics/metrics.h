#ifndef HEADRACE_SERVER_METRICS_METRICS_H_
#define HEADRACE_SERVER_METRICS_METRICS_H_

#include <google/protobuf/descriptor.h>

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "core/base/clock.h"
#include "server/access/caller.h"
#include "server/access/certificates.h"

namespace headrace::server {

struct Features;

// This daemon's figures for Prometheus. All but those of calls are read at each scrape, so what has
// been deleted vanishes. Thread-safe.
class Metrics {
 public:
  static constexpr char kContentType[] = "text/plain; version=0.0.4; charset=utf-8";

  // Both must outlive this. `certificates` is null for no TLS.
  Metrics(Features& features, const Certificates* certificates);
  ~Metrics();

  // Counts a call that has ended. A stream's time is its lifetime, and is left out.
  void ObserveCall(const google::protobuf::MethodDescriptor& method, absl::StatusCode code,
                   Duration time);

  // Without the jobs and channels that the caller may not use. It waits for ranks for less than a
  // second.
  std::string Scrape(const Caller& caller);

 private:
  struct Parts;

  const std::unique_ptr<Parts> parts_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_METRICS_METRICS_H_
