#ifndef HEADRACE_CLIENT_CLI_DUMP_RULE_FLAGS_H_
#define HEADRACE_CLIENT_CLI_DUMP_RULE_FLAGS_H_

#include "CLI/App.hpp"
#include "core/dump/rule_spec.h"

namespace headrace::cli {

// Adds the flags of `dump set` that describe a rule. `spec` must outlive the parsing.
void AddRuleFlags(CLI::App& command, RuleSpec& spec);

// Adds an option that may be repeated, and takes one value each time.
CLI::Option* AddRepeated(CLI::App& command, const std::string& name,
                         std::vector<std::string>& target, const std::string& help);

}  // namespace headrace::cli

#endif  // HEADRACE_CLIENT_CLI_DUMP_RULE_FLAGS_H_
