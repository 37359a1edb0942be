#ifndef HEADRACE_SERVER_JOBS_SURVEY_H_
#define HEADRACE_SERVER_JOBS_SURVEY_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "headrace/v1/fleet.pb.h"

namespace headrace::server {

// What the other daemons of a fleet have of a job's ranks. It is empty where there is no fleet.
struct Survey {
  // By the daemon's address.
  std::map<std::string, v1::SurveyRanksResponse> parts;
  std::vector<v1::SilentDaemon> silent;
  // The run that began last at any daemon.
  std::string latest_run;
};

// Takes one, which may last a few seconds.
using Surveyor = std::function<Survey(const v1::SurveyRanksRequest&)>;

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_JOBS_SURVEY_H_
