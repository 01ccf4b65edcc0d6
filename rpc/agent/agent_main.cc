#include "rpc/agent/agent_main.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "rpc/agent/server.h"
#include "rpc/protocol.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

struct AgentFlags {
  std::string listen = absl::StrCat("127.0.0.1:", kDefaultAgentPort);
  std::string credentials;
  std::string new_credentials;
  std::string machine_name = host::BootId();
  // /tmp is often in memory, which a model needs for itself.
  std::string cache_folder = std::getenv("TMPDIR") != nullptr ? std::getenv("TMPDIR") : "/var/tmp";
  int64_t cache_bytes = 4'000'000'000;
  int64_t memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4 * 3;
  double time_limit_seconds = 600;
};

void AddFlags(CLI::App& app, AgentFlags& flags) {
  const auto add_size = [&](const char* name, int64_t& bytes, const char* help) {
    app.add_option(name, bytes, help)
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
        ->check(CLI::Validator(CLI::PositiveNumber).description(""))
        ->type_name("SIZE");
  };
  // An empty value, as from an unset shell variable, must not pass for an absent flag.
  const auto add_text = [&](const char* name, const char* value, std::string& text,
                            const char* help) {
    app.add_option(name, text, help)->type_name(value)->check([](const std::string& given) {
      return std::string(given.empty() ? "the value is empty" : "");
    });
  };
  add_text("--listen", "HOST:PORT", flags.listen,
           "Default: 127.0.0.1:9470. Port 0 picks a free one");
  add_text("--credentials", "FOLDER", flags.credentials,
           "TLS, and who may connect (default: this user alone)");
  add_text("--new-credentials", "FOLDER", flags.new_credentials,
           "Create credentials for agents and clients, and exit");
  app.add_option("--time-limit", flags.time_limit_seconds, "For one job (default: 600)")
      ->check(CLI::Validator(CLI::PositiveNumber).description(""))
      ->type_name("SECONDS");
  add_size("--memory-limit", flags.memory_bytes, "For one job, as in 2GB (default: 3/4 of all)");
  add_size("--cache-size", flags.cache_bytes, "For uploaded models (default: 4GB)");
  add_text("--cache-folder", "FOLDER", flags.cache_folder, "Default: $TMPDIR, or /var/tmp");
  add_text("--machine-name", "NAME", flags.machine_name,
           "Says that this agent has processors of its own, as under taskset");
  app.footer("The agent runs the code that its clients send, as the user who started it.");
}

absl::Status Start(const AgentFlags& flags, const host::MachineDescription& machine) {
  if (!flags.new_credentials.empty()) {
    HONE_RETURN_IF_ERROR(CreateCredentials(flags.new_credentials));
    absl::PrintF("Give agents --credentials %1$s/agent, and clients --credentials %1$s/client\n",
                 flags.new_credentials);
    return absl::OkStatus();
  }
  AgentSettings settings{.machine = machine,
                         .machine_name = flags.machine_name,
                         .time_limit_seconds = flags.time_limit_seconds,
                         .memory_bytes = flags.memory_bytes};
  settings.has_own_credentials = flags.credentials.empty();
  HONE_ASSIGN_OR_RETURN(settings.credentials, settings.has_own_credentials
                                                  ? OwnAgentCredentials()
                                                  : ReadCredentials(flags.credentials));
  UploadCache uploads(flags.cache_folder, flags.cache_bytes);
  HONE_RETURN_IF_ERROR(uploads.CreateFile().status());
  return Serve(flags.listen, settings, std::move(uploads));
}

}  // namespace

int RunAgent(const std::string& name, std::vector<std::string> arguments,
             const host::MachineDescription& machine) {
  CLI::App app("Lets clients measure on this machine, one at a time.", name);
  AgentFlags flags;
  AddFlags(app, flags);
  try {
    std::ranges::reverse(arguments);  // As CLI11 takes them.
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    absl::PrintF("%s", app.help());
    return 0;
  } catch (const CLI::ParseError& error) {
    absl::FPrintF(stderr, "hone: error: %s; see '%s --help'\n", error.what(), name);
    return 2;
  }
  const absl::Status status = Start(flags, machine);
  if (!status.ok()) absl::FPrintF(stderr, "hone: error: %s\n", status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace hone::rpc
