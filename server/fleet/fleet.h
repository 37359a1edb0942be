#ifndef HEADRACE_SERVER_FLEET_FLEET_H_
#define HEADRACE_SERVER_FLEET_FLEET_H_

#include <google/protobuf/message.h>

#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/v1/fleet.pb.h"
#include "server/fleet/peers.h"
#include "server/fleet/run_chooser.h"
#include "server/jobs/survey.h"

namespace headrace::server {

// Makes this daemon's answers cover every daemon that has a part of the job. etcd says which those
// are, and they are then asked directly. Thread-safe.
class Fleet {
 public:
  using Message = google::protobuf::Message;
  // Answers a request from what this daemon has.
  using Local = absl::FunctionRef<absl::Status(const Message& request, Message& response)>;

  // The others reach this daemon at `address`. The references must outlive this.
  Fleet(Etcd& etcd, const Directory& directory, Jobs& jobs, std::string address,
        std::function<Credentials()> credentials);

  const std::string& address() const { return address_; }

  // Makes any unary RPC: here, at the daemon that the request names, or at all that it concerns.
  absl::Status Call(const Caller& caller, Message& request, Message& response, Local local);

  // See v1.FleetService.
  v1::ListDaemonsResponse ListDaemons(const Caller& caller);
  // Of the other daemons.
  Survey SurveyOthers(const Caller& caller, const v1::SurveyRanksRequest& request);

  // Call before the ranks' sessions are ended by a stop.
  void Leave() { membership_.Leave(); }

  RunChooser& runs() { return runs_; }

 private:
  absl::Status Forward(const Caller& caller, const std::string& daemon, const Message& request,
                       Message& response);
  template <typename Response>
  absl::Status Gather(const Caller& caller, const std::string& job, const Audience& audience,
                      const Message& request, Message& response, Local local);
  absl::Status DeleteJob(const Caller& caller, v1::DeleteJobRequest request, Message& response,
                         Local local);

  // Asks the others. Of those that are not needed, only the good answers are returned.
  std::vector<Peers::Answer> Ask(const Caller& caller, const Audience& audience,
                                 const Message& request, Duration timeout);
  // Those of the daemons that are needed for its ranks.
  Placements RankPlacementsOf(const std::string& job) const;

  Etcd& etcd_;
  const Directory& directory_;
  Jobs& jobs_;
  const std::string address_;
  Peers peers_;
  Membership membership_;
  RunChooser runs_;
};

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_FLEET_FLEET_H_
