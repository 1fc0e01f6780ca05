#include "tools/cli/gpus.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include <warpdog/detail/parse.hpp>

#include "instrumentation/model/sm_resources.hpp"

namespace warpdog {
namespace {

struct Model {
  const char* name;
  Index sms, capability;
};

constexpr Model models[] = {{"T4", 40, 75},         {"A100", 108, 80}, {"A10", 72, 86},   {"RTX3060", 28, 86},
                            {"RTX3090", 82, 86},    {"L4", 58, 89},    {"L40S", 142, 89}, {"RTX4090", 128, 89},
                            {"H100-PCIe", 114, 90}, {"H100", 132, 90}, {"H200", 132, 90}, {"RTX5090", 170, 120}};

}  // namespace

Device gpu_named(const std::string& name) {
  if (const auto sms = detail::parse_number<Index>(name, 1, 1024)) return {.sms = *sms};
  const auto plain = [](std::string text) {
    std::erase_if(text, boost::is_any_of(" -_"));
    return boost::to_upper_copy(text);
  };
  std::vector<const char*> names;
  for (const Model& model : models) {
    if (plain(model.name) == plain(name)) return device_with(model.name, model.sms, model.capability);
    names.push_back(model.name);
  }
  throw std::runtime_error(
      fmt::format("\"{}\" is neither a number of SMs from 1 to 1024 nor one of {}", name, fmt::join(names, ", ")));
}

}  // namespace warpdog
