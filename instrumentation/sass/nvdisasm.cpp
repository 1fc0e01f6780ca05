#include "instrumentation/sass/nvdisasm.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <boost/algorithm/string/trim.hpp>
#include <future>

#include "instrumentation/system/files.hpp"
#include "instrumentation/system/spawn.hpp"

namespace warpdog::sass {

namespace {

std::variant<Listing, Gap> list(const std::string& nvdisasm, const std::vector<std::string>& options, Bytes input) {
  constexpr int cannot_run = 126, not_found = 127;  // as `timeout` exits
  constexpr std::size_t longest_quote = 300;
  std::vector<std::string> command = {"timeout", "-v", "-s", "KILL", "60", nvdisasm};
  command.insert(command.end(), options.begin(), options.end());
  command.emplace_back("/dev/stdin");
  const Captured ran = capture(command, {input.data(), input.size()});
  if (ran.status == 0) return parse_listing(ran.out);
  if (WIFEXITED(ran.status) && (WEXITSTATUS(ran.status) == cannot_run || WEXITSTATUS(ran.status) == not_found))
    return Gap{.kind = Gap::Kind::disassembler_missing, .quote = nvdisasm};
  const std::string errors = boost::trim_copy(ran.err);
  return Gap{.kind = Gap::Kind::disassembler_failed, .quote = errors.substr(errors.rfind('\n') + 1, longest_quote)};
}

}  // namespace

std::string find_nvdisasm(pid_t watched) {
  const std::string name = "nvdisasm";
  if (std::string found = find_toolkit_program(name); found != name) return found;
  std::vector<std::filesystem::path> packages = package_folders_of(watched), folders;
  std::ranges::copy(package_folders_of(getpid()), std::back_inserter(packages));
  // NVIDIA's wheel has it under the version of CUDA. Triton's copy may be older.
  for (const std::filesystem::path& folder : packages)
    std::ranges::copy(entries_of(folder / "nvidia"), std::back_inserter(folders));
  for (const std::filesystem::path& folder : packages) folders.push_back(folder / "triton/backends/nvidia");
  for (const std::filesystem::path& folder : folders)
    if (std::string program = folder / "bin" / name; access(program.c_str(), X_OK) == 0) return program;
  return std::string(name);
}

std::variant<Listing, Gap> disassemble(const std::string& nvdisasm, Bytes image,
                                       const std::vector<std::size_t>& symbols) {
  return list(nvdisasm, {"-c", "-gi", "-ndf", "-fun", fmt::format("{}", fmt::join(symbols, ","))}, image);
}

std::variant<Listing, Gap> disassemble_bytes(const std::string& nvdisasm, Bytes image, Index architecture,
                                             const std::vector<Function>& functions) {
  // From Hopper on, the instructions of a chip are more than those of its architecture.
  constexpr Index hopper = 90;
  const std::string chip = fmt::format("SM{}{}", architecture, architecture >= hopper ? "a" : "");
  // Most of its time goes into starting.
  std::vector<std::future<std::variant<Listing, Gap>>> runs;
  runs.reserve(functions.size());
  for (const Function& function : functions)
    runs.push_back(
        std::async(std::launch::async, list, nvdisasm,
                   std::vector<std::string>{"-b", chip, "-ndf", "-base", fmt::format("{:#x}", function.start)},
                   code_of(image, function)));
  Listing all;
  for (auto& run : runs) {
    auto result = run.get();
    if (!std::holds_alternative<Listing>(result)) return result;
    std::ranges::move(std::get<Listing>(result), std::back_inserter(all));
  }
  std::ranges::sort(all, {}, &Instruction::address);
  return all;
}

}  // namespace warpdog::sass
