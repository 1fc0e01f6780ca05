// warpdog env
#include <spdlog/spdlog.h>
#include <sys/utsname.h>

#include <random>

#include <warpdog/detail/link.hpp>

#include "daemon/report/store.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/driver_hook.hpp"
#include "tools/cli/shell.hpp"

namespace warpdog {

int print_environment(const EnvOptions& options) {
  if (options.job.size() >= sizeof layout::hello::job)
    throw std::runtime_error(fmt::format("the name of a job has at most {} bytes", sizeof layout::hello::job - 1));
  utsname machine{};
  uname(&machine);
  // Machines may share a home, but not a driver.
  Variables variables =
      DriverHook(state_directory() / fmt::format("driver-{}", machine.nodename)).variables(options.dump);
  if (variables.empty()) spdlog::info("there is no CUDA driver here, so there are no variables for the launch log");
  const std::string socket = layout::chosen_socket();
  if (!detail::connect_to(socket)) spdlog::info("nothing is watched until `warpdog daemon` runs");
  variables[layout::socket_variable] = socket;
  variables[layout::job_variable] =
      options.job.empty() ? fmt::format("job-{:04x}", std::random_device()() % 0x10000) : options.job;
  for (const auto& [name, value] : variables) write_out(fmt::format("export {}={}\n", name, shell_command({value})));
  return 0;
}

}  // namespace warpdog
