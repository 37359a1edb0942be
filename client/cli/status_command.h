#ifndef HEADRACE_CLIENT_CLI_STATUS_COMMAND_H_
#define HEADRACE_CLIENT_CLI_STATUS_COMMAND_H_

#include "client/cli/context.h"

namespace headrace::cli {

void AddStatusCommand(CLI::App& app, Context& context);

}  // namespace headrace::cli

#endif  // HEADRACE_CLIENT_CLI_STATUS_COMMAND_H_
