// `warpdog report` on recorded core dumps.
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "daemon/report/json.hpp"
#include "daemon/report/wording/wording.hpp"
#include "instrumentation/dump/reader.hpp"
#include "instrumentation/sass/nvdisasm.hpp"
#include "tests/system/recorded.hpp"
#include "tools/cli/post_mortem.hpp"

using namespace harness;
using namespace warpdog;

namespace {

struct Dumps : Recorded {
  [[nodiscard]] std::string contents(const std::string& name) const { return run({"cat", path(name)}).out; }

  [[nodiscard]] Outcome report(const std::string& name, const std::string& nvdisasm = replayed_nvdisasm) const {
    Words options = {listings(), warpdog_binary(), "report", "--nvdisasm", nvdisasm, path(name)};
    Outcome outcome = run(options);
    options.insert(options.end(), {"--format", "json"});
    if (outcome.code == 0) outcome.report = report_in(run(options).out);
    return outcome;
  }
};

struct Hang {
  std::string name;
  Kind kind;
  std::string blamed;
  const char* says = "";
};

}  // namespace

TEST_CASE("dumps: each hang gets its kind and culprit and line") {
  const Dumps dumps;
  for (const Hang& hang : std::vector<Hang>{
           {"look_back", Kind::exited_early, "block 3", "due from  thread 0 of block 3"},
           {"called_test", Kind::exited_early, "blocks 2, 5", "5 of 7 arrived"},
           {"two_leave", Kind::exited_early, "blocks 1, 4", "two_leave<<<6, 32>>>"},
           {"shared_flag", Kind::exited_early, "warp 0 of block 1"},
           {"owned_lock", Kind::exited_early, "block 4", "block 4 has signed it"},
           {"triton_lock", Kind::exited_early, "block 0", "spin lock"},
           {"pipeline", Kind::cycle, "[warp 0 of block 1; warps 1-2 of block 1]", "64 of 64 arrivals outstanding"},
           {"lock_across_barrier", Kind::cycle, "[thread 0 of block 0; warp 1 of block 0]"},
           {"cluster_order", Kind::cycle, "[warp 0 of blocks 0-1]", "the cluster's barrier"},
           {"circular_list", Kind::runaway, "warp 1 of block 2", "3 of 4 arrived"},
           {"registers", Kind::miscounted, "", "warps 8-11 of block 0 at setmaxnreg"},
           {"short_copy", Kind::miscounted, "", "48 bytes outstanding"},
           {"wrong_barrier", Kind::divergent_barrier, "warp 3 of block 2", "barrier 5"},
           {"too_large", Kind::never_scheduled, "blocks 132-136", "limited by shared memory"}}) {
    const Outcome outcome = dumps.report(hang.name);
    INFO(hang.name, outcome);
    CHECK(outcome.report.findings.size() == 1);
    if (outcome.report.findings.empty()) continue;
    const ReportedFinding& finding = outcome.report.findings.front();
    CHECK(name_of(finding.kind) == name_of(hang.kind));
    CHECK_FALSE(finding.is_proven());
    CHECK((finding.candidates.empty() ? text_of(finding.culprits) : "[" + text_of(finding.candidates) + "]") ==
          hang.blamed);
    CHECK(recorded_line_at(finding.site).ends_with("root " + hang.name));
    CHECK(has(outcome.out, hang.says));
  }
}

TEST_CASE("dumps: each hang gets the lines that would end it, and who runs them") {
  const Dumps dumps;
  for (const auto& [name, expected] : std::map<std::string, Words>{
           {"look_back", {"thread 0 of block 3", ".store(before + 1"}},
           {"called_test", {"thread 0 of blocks 2, 5", "atomicAdd(count"}},
           {"shared_flag", {"warp 0 of block 1", "ready = 1"}},
           {"triton_lock", {"thread 0 of block 0", "atomic_xchg"}},
           {"pipeline", {"warps 1-2 of block 1", "consumer_release", "warp 0 of block 1", "producer_commit"}},
           {"lock_across_barrier", {"thread 0 of block 0", "atomicExch(lock, 0)"}},
           {"short_copy", {"thread 0 of block 0", "cp_async_bulk"}},
           {"too_large", {"thread 0 of blocks 132-136", "atomicAdd(count"}},
           {"circular_list", {}}}) {
    const Outcome outcome = dumps.report(name);
    INFO(outcome);
    const std::vector<ReportedSignal>& signals = outcome.report.findings.at(0).signals;
    REQUIRE(2 * signals.size() == expected.size());
    for (std::size_t index = 0; index < signals.size(); ++index) {
      CHECK(text_of({{signals[index].who}}) == expected[2 * index]);
      CHECK(has(recorded_line_at(signals[index].site), expected[2 * index + 1]));
    }
  }
  CHECK(dumps.report("look_back").report.findings.at(0).awaited ==
        ReportedAwaited{.name = "parameter 1+0x30", .seen = 0});
  CHECK(dumps.report("two_leave").report.findings.at(0).awaited.name == "grid.sync()");
}

TEST_CASE("dumps: source that has moved is found by a map, also for a saved report") {
  const Dumps dumps;
  const Outcome lost = dumps.report("look_back");
  CHECK(has(lost.out, "--source-map"));
  const std::string from = std::filesystem::path(lost.report.findings.at(0).site.file).parent_path();
  const auto with = [&](const std::string& map, const std::string& file) {
    return run(
        {dumps.listings(), warpdog_binary(), "report", "--nvdisasm", replayed_nvdisasm, "--source-map", map, file});
  };
  for (const std::string& file : {dumps.path("look_back"), dumps.files.write("saved.json", to_json(lost.report))}) {
    const std::string found = with(fmt::format("{}/={}", from, dump_sources), file).out,
                      wrong = with(from + "=/nowhere", file).out;
    CHECK(has(found, "// root look_back"));
    CHECK_FALSE(has(found, "no source is quoted"));
    CHECK(has(wrong, "/nowhere/hangs.cu"));
    CHECK_FALSE(has(wrong, "--source-map"));
  }
  CHECK(with("no equals sign", dumps.path("look_back")).code == 125);
}

TEST_CASE("dumps: an image that nvdisasm refuses is read from its functions' bytes") {
  const std::string nvdisasm = sass::find_nvdisasm();
  if (!is_installed(nvdisasm, "install the CUDA Toolkit, or conda-forge's cuda-nvdisasm")) return;
  const Dumps dumps;
  const std::string picky = dumps.files.write(
      "picky", "#!/bin/sh\n[ $1 = -b ] && exec " + nvdisasm + " \"$@\"\necho relocated >&2; exit 1\n");
  std::filesystem::permissions(picky, std::filesystem::perms::owner_all);
  const Report report = dumps.report("called_test", picky).report;
  CHECK(text_of(report.findings.at(0).culprits) == "blocks 2, 5");
  CHECK(report.findings.at(0).signals.at(0).site.file.starts_with("called_test(unsigned int*)+0x"));
  CHECK(has(report.notes.at(0), "\"relocated\""));
}

TEST_CASE("dumps: nvdisasm gives the same reports as its recorded listings") {
  if (!is_installed(sass::find_nvdisasm(), "install the CUDA Toolkit, or conda-forge's cuda-nvdisasm")) return;
  const Dumps dumps;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(dumps.files / "."))
    if (path.extension() == ".core")
      CHECK(dumps.report(path.stem(), sass::find_nvdisasm()).out == dumps.report(path.stem()).out);
}

TEST_CASE("dumps: an error of nvdisasm is quoted") {
  const Dumps dumps;
  const std::string failing = dumps.files.write("failing", "#!/bin/sh\necho 'fatal: no such GPU' >&2; exit 1\n");
  std::filesystem::permissions(failing, std::filesystem::perms::owner_all);
  CHECK(has(dumps.report("look_back", failing).report.notes.at(0), "\"fatal: no such GPU\""));
}

TEST_CASE("dumps: the inline chain is kept") {
  const ReportedFinding finding = Dumps().report("two_leave").report.findings.at(0);
  CHECK(has(finding.stack.at(0).file, "cooperative_groups"));
  CHECK(finding.stack.back() == finding.site);
}

TEST_CASE("dumps: what is missing gives a thinner report that says so") {
  const Dumps dumps;
  const Outcome bare = dumps.report("without_lines");
  CHECK(text_of(bare.report.findings.at(0).culprits) == "block 3");
  CHECK(bare.report.findings.at(0).site.file.starts_with("look_back(unsigned int*)+0x"));
  CHECK(has(bare.out, "-lineinfo"));
  const Outcome no_shared = dumps.report("without_shared");
  CHECK(no_shared.report.findings.at(0).kind == Kind::cycle);
  CHECK(has(no_shared.out, "no shared memory"));
  const Outcome no_code = dumps.report("without_code");
  CHECK(no_code.report.findings.empty());
  CHECK(has(no_code.out, "does not hold the kernel's code"));
  CHECK(has(no_code.out, "warp 1 of blocks 4-7"));
}

TEST_CASE("dumps: a crash is called one") {
  const Outcome outcome = Dumps().report("crash");
  CHECK(outcome.report.findings.empty());
  const std::string note = outcome.report.notes.at(0);
  CHECK(note.starts_with("this is a crash, not a hang: an illegal address in warp 0 of block 2"));
  CHECK(recorded_line_at({"hangs.cu", static_cast<Index>(std::stoul(note.substr(note.rfind(':') + 1)))})
            .ends_with("root crash"));
}

TEST_CASE("dumps: without nvdisasm the warps are grouped by place") {
  const Outcome outcome = Dumps().report("look_back", "/no/nvdisasm");
  CHECK(outcome.code == 0);
  CHECK(has(outcome.out, "install the CUDA Toolkit"));
  CHECK(has(outcome.out, ": warp 1 of blocks 4-7"));
}

TEST_CASE("dumps: a cut or foreign file gets one line and 125") {
  const Dumps dumps;
  const std::string whole = dumps.contents("look_back");
  for (const std::string& contents :
       {whole.substr(0, 20), whole.substr(0, 5000), whole.substr(0, whole.size() - 1), run({"cat", "/bin/true"}).out}) {
    const Outcome outcome = run({warpdog_binary(), "report", dumps.files.write("bad", contents)});
    INFO(outcome);
    CHECK(outcome.code == 125);
    CHECK(has(outcome.err, "is not a whole GPU core dump: "));
    CHECK(std::ranges::count(outcome.err, '\n') == 1);
  }
}

TEST_CASE("dumps: damage gives a report or an error") {
  const Dumps dumps;
  std::mt19937 random(1);
  int reports = 0, errors = 0;
  for (const char* name : {"look_back", "pipeline", "wrong_barrier"}) {
    const std::string whole = dumps.contents(name);
    std::vector<std::size_t> used;
    for (std::size_t at = 0; at + 4 <= whole.size(); at += 4)
      if (whole.compare(at, 4, std::string(4, '\0')) != 0) used.push_back(at);
    for (int trial = 0; trial < 150; ++trial) {
      std::string damaged = whole;
      for (auto hits = 1 + random() % 60; hits != 0; --hits)
        damaged[used[random() % used.size()] + random() % 4] = static_cast<char>(random());
      try {
        // Disassembling takes long.
        const Report report =
            report_on_dumps({{dumps.files.write("bad", damaged)}}, trial % 15 == 0 ? sass::find_nvdisasm() : "false");
        CHECK(from_json(to_json(report)).findings.size() == report.findings.size());
        ++reports;
      } catch (const std::runtime_error&) {
        ++errors;
      }
    }
  }
  CHECK(reports > 50);
  CHECK(errors > 50);
}

TEST_CASE("dumps: a later dump tells who moves, and one instant is never a deadlock") {
  const Dumps dumps;
  const auto report_on = [&](const Words& names) {
    Words command = {dumps.listings(), warpdog_binary(), "report", "--nvdisasm", replayed_nvdisasm};
    for (const std::string& name : names) command.push_back(dumps.path(name));
    return run(command);
  };
  CHECK(has(report_on({"pipeline"}).out, "one dump is one instant"));
  for (const Words& names : {Words{"pipeline"}, {"pipeline", "pipeline"}, {"look_back", "pipeline"}})
    CHECK(has(report_on(names).out, "cycle, inferred"));
  CHECK(has(report_on({"look_back", "pipeline"}).out, "no launch is in both"));
  const Outcome missing = report_on({"pipeline", "none"});
  CHECK(missing.code == 125);
  CHECK(has(missing.err, "none.core is not a GPU core dump"));
}

TEST_CASE("dumps: one that is compressed, or comes down a pipe, gives the same report") {
  const Dumps dumps;
  const auto through = [&](const std::string& script) {
    return run({dumps.listings(), "bash", "-c", "report() { \"$0\" report --nvdisasm \"$2\" \"$1\"; }; " + script,
                warpdog_binary(), dumps.path("look_back"), replayed_nvdisasm});
  };
  const std::string plain = through(R"(report "$1" "$2")").out;
  REQUIRE(has(plain, "block 3 returned"));
  CHECK(through(R"(gzip -n <"$1" >packed && report packed "$2")").out == plain);
  CHECK(through(R"(cat "$1" | report /dev/stdin "$2")").out == plain);
  CHECK(through(R"(report <(gzip -n <"$1") "$2")").out == plain);
  const Outcome cut = through(R"(gzip -n <"$1" | head -c 3000 >packed; report packed "$2")");
  CHECK(cut.code == 125);
  CHECK(has(cut.err, "cannot read packed: unexpected end of file"));
}

TEST_CASE("dumps: a crash whose warps have exited is no hang") {
  const Dumps dumps;
  dump::Core core = dump::read_core(dumps.path("crash"));
  for (dump::Block& block : core.gpus.at(0).grids.at(0).resident)
    for (dump::Warp& warp : block.warps)
      for (dump::Lane& lane : warp.lanes) lane.exception = 0;
  dump::Programs programs("false");
  const Diagnosis diagnosis = diagnose(dump::snapshot_of(core.gpus, programs));
  CHECK(diagnosis.findings.empty());
  CHECK(has(fmt::format("{}", fmt::join(word_notes(diagnosis.graph, 0), "\n")),
            "a crash, not a hang: an illegal address in warps that have since exited, at crash("));
}

TEST_CASE("dumps: a cooperative launch takes its size from its own entry in the log, or says that it is a guess") {
  const Dumps dumps;
  const dump::Core core = dump::read_core(dumps.path("two_leave"));
  const auto without_constants = [&](const std::vector<Launch>& logged) {
    dump::Grid grid = core.gpus.at(0).grids.at(0);
    std::tie(grid.constants, grid.blocks) = std::pair(sass::Bytes(), Extent{1, 1, 1});
    number_blocks(grid, logged);
    return std::pair(grid.blocks.x, grid.is_size_guessed);
  };
  dump::Programs programs("false");
  Launch larger = dump::snapshot_of(core.gpus, programs).views.at(0).launches.at(0);
  larger.grid.x = 9;
  CHECK(without_constants({}) == std::pair(6U, true));
  CHECK(without_constants({larger}) == std::pair(9U, false));
  larger.name = "other()";
  CHECK(without_constants({larger}) == std::pair(6U, true));
}
