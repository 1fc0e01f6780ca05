// A launch can carry an event as an attribute, which costs less than recording one after it.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "instrumentation/interposer/driver.hpp"

namespace warpdog::interposer {

// A launch by any route, in the terms of cuLaunchKernelEx.
struct LaunchCall {
  LaunchConfig config;  // its stream is never null
  Handle function;      // null for a graph
  void* parameters;
  void* extra;
  bool can_carry_event;
  bool is_dependent;  // it may overlap the kernel before it, so nothing may stand between the two
};

constexpr std::size_t most_attributes = 8;

// Any other attribute may be an event of the program's own, or have a meaning that is not known here.
inline bool is_harmless(const LaunchAttribute& attribute) {
  // Ignore, access policy window, cooperative, cluster size and policy, serialization, priority, memory domains.
  constexpr std::array ids = {0, 1, LaunchAttribute::cooperative, 4, 5, LaunchAttribute::programmatic_serialization, 8,
                              9, 10};
  return std::ranges::count(ids, attribute.id) != 0;
}

inline bool can_carry_event(const LaunchConfig& config) {
  return config.attribute_count == 0 ||
         (config.attributes != nullptr && config.attribute_count <= most_attributes &&
          std::ranges::all_of(std::span(config.attributes, config.attribute_count), is_harmless));
}

// The launch is changed only for the call: a copy of what has just been written would have to wait for the stores.
inline Result launch_carrying(Handle event, Handle function, LaunchCall& launch, const Driver& driver) {
  LaunchConfig& config = launch.config;
  std::array<LaunchAttribute, most_attributes + 1> attributes;
  const LaunchAttribute* own = std::exchange(config.attributes, attributes.data());
  const std::uint32_t count = config.attribute_count++;
  if (count != 0) [[unlikely]]
    std::copy_n(own, count, attributes.begin());
  attributes[count] = {LaunchAttribute::programmatic_event, {.event = {event, 0, 0}}};
  const Result result = driver.launch(&config, function, launch.parameters, launch.extra);
  config.attributes = own;
  config.attribute_count = count;
  return result;
}

}  // namespace warpdog::interposer
