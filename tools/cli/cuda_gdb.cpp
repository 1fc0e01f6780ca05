#include "tools/cli/cuda_gdb.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <boost/algorithm/string/trim.hpp>
#include <thread>

#include "daemon/diagnosis/compare.hpp"
#include "daemon/report/source.hpp"
#include "daemon/watch/process.hpp"
#include "instrumentation/system/files.hpp"
#include "instrumentation/system/spawn.hpp"
#include "tools/cli/post_mortem.hpp"

namespace warpdog {
namespace {

namespace fs = std::filesystem;

class DumpDirectory {
 public:
  DumpDirectory() {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
  }
  DumpDirectory(const DumpDirectory&) = delete;
  DumpDirectory& operator=(const DumpDirectory&) = delete;
  ~DumpDirectory() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_ = "/tmp/warpdog-dumps-XXXXXX";  // TMPDIR may hold what cuda-gdb takes for syntax
};

// The path is absolute, since the process may write it.
fs::path take_dump(const std::string& cuda_gdb, pid_t process, const fs::path& dump) {
  constexpr std::size_t longest_quote = 300;
  const std::string command = fmt::format(
      "generate-core-file --no-cpu --cuda-flags "
      "skip_global_memory,skip_constbank_memory,skip_local_memory,skip_nonrelocated_elf_images --cuda-core-file {}",
      dump.string());
  // After SIGTERM it still detaches.
  const Captured ran = capture({"timeout", "-k", "20", "60", cuda_gdb, "-nx", "-batch", "-p", std::to_string(process),
                                "-ex", command, "-ex", "detach"});
  if (fs::exists(dump)) return dump;
  const std::string errors = boost::trim_copy(ran.err.empty() ? ran.out : ran.err);
  throw std::runtime_error(fmt::format(
      "cuda-gdb has written no dump of process {}{}; it needs the right to ptrace, a kernel that runs, and a launch "
      "queue "
      "that is not full",
      process,
      errors.empty()
          ? ""
          : fmt::format(" (\"{}\")", errors.substr(errors.size() - std::min(errors.size(), longest_quote)))));
}

}  // namespace

Report inspect_by_cuda_gdb(pid_t process, const std::string& nvdisasm, const SourceMap& moves) {
  const std::string cuda_gdb = find_toolkit_program("cuda-gdb");
  if (access(cuda_gdb.c_str(), X_OK) != 0)
    throw std::runtime_error(
        fmt::format("process {} is not watched, so looking into it takes cuda-gdb, which comes with the CUDA Toolkit "
                    "and from conda-forge",
                    process));
  const Process target(process);
  const DumpDirectory directory;
  const fs::path first = take_dump(cuda_gdb, process, directory.path() + "/first");
  std::this_thread::sleep_for(proof_interval);
  const fs::path second = take_dump(cuda_gdb, process, directory.path() + "/second");
  Report report = report_on_dumps({{first}, {second}}, nvdisasm, DumpTimes::known_to_be_apart);
  for (ReportedFinding& finding : report.findings) {
    finding.process = process;
    finding.action = Action::none;
    if (!finding.is_proven()) finding.severity = Severity::warning;
  }
  report.processes = {{process, target.name()}};
  quote_source(target.directory(), moves, report);
  return report;
}

}  // namespace warpdog
