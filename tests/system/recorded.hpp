// Core dumps of the programs in tests/dumps, recorded on an H200 by tests/dumps/record, cut down by trim-dump, and
// packed. They hold line numbers, so a program that changes must be recorded again. Their machine code comes
// from listings that tests/dumps/record-listings has made, so that only one test needs nvdisasm.
#pragma once

#include <fstream>

#include "tests/system/harness.hpp"

namespace harness {

inline const std::string dump_sources = WARPDOG_SOURCE_DIR "/tests/dumps/";
inline const std::string replayed_nvdisasm = dump_sources + "replay-nvdisasm";

struct Recorded {
  Recorded() {
    for (const char* archive : {"recorded.tar.xz", "listings.tar.xz"})
      REQUIRE(run({"tar", "-C", files / ".", "-xJf", dump_sources + archive}).code == 0);
  }

  [[nodiscard]] std::string path(const std::string& name) const { return files / (name + ".core"); }
  // For replayed_nvdisasm.
  [[nodiscard]] std::string listings() const { return "LISTINGS=" + (files / "."); }

  Scratch files;
};

inline std::string recorded_line_at(const warpdog::Site& site) {
  std::ifstream file(dump_sources + std::filesystem::path(site.file).filename().string());
  std::string line;
  for (warpdog::Index number = 0; number < site.line; ++number) std::getline(file, line);
  return line;
}

}  // namespace harness
