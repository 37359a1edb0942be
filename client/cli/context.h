#ifndef HEADRACE_CLIENT_CLI_CONTEXT_H_
#define HEADRACE_CLIENT_CLI_CONTEXT_H_

#include <google/protobuf/message.h>

#include <functional>
#include <string>

#include "CLI/App.hpp"
#include "absl/status/status.h"
#include "client/client.h"

namespace headrace::cli {

// What all subcommands share: the global options, and the one action to run.
class Context {
 public:
  using Action = std::function<absl::Status(const Client&)>;

  // Adds --address and --json to `app`.
  explicit Context(CLI::App& app);

  // Adds a subcommand that only groups others.
  static CLI::App& AddGroup(CLI::App& parent, const std::string& name, const std::string& help);
  // Adds a subcommand. Its action runs after parsing, with a connected client.
  CLI::App& AddCommand(CLI::App& parent, const std::string& name, const std::string& help,
                       Action action);
  absl::Status Run(ClientOptions options) const;

  // Prints the message under --json, and otherwise the text.
  void Print(const google::protobuf::Message& message, const std::string& text) const;

 private:
  std::string address_;
  bool json_ = false;
  Action action_;
};

// Reads sizes such as 256MiB, and times such as 1.5 (seconds) or 2m.
CLI::Option* AddBytesOption(CLI::App& command, const std::string& name, uint64_t& target,
                            const std::string& help);
CLI::Option* AddDurationOption(CLI::App& command, const std::string& name, absl::Duration& target,
                               const std::string& help);

}  // namespace headrace::cli

#endif  // HEADRACE_CLIENT_CLI_CONTEXT_H_
