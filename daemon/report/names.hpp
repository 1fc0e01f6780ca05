// What a report's enums are called in JSON. Stored reports have these names, so they never change.
#pragma once

#include "daemon/report/report.hpp"

namespace warpdog {

constexpr std::string_view unknown_kernel = "unknown";

constexpr auto certainty_names =
    std::to_array<Named<Certainty>>({{Certainty::proven, "proven"}, {Certainty::inferred, "inferred"}});

constexpr auto severity_names =
    std::to_array<Named<Severity>>({{Severity::warning, "warning"}, {Severity::error, "error"}});

constexpr auto action_names = std::to_array<Named<Action>>({{Action::aborted, "aborted"},
                                                            {Action::killed, "killed"},
                                                            {Action::recovered, "recovered"},
                                                            {Action::none, "none"},
                                                            {Action::interrupted, "interrupted"}});

constexpr auto evidence_names = std::to_array<Named<Evidence>>({{Evidence::board, "board"},
                                                                {Evidence::launch_log, "launch-log"},
                                                                {Evidence::dump, "dump"},
                                                                {Evidence::live_sample, "sample"},
                                                                {Evidence::executor, "executor"}});

constexpr auto platform_names =
    std::to_array<Named<Platform>>({{Platform::gpu, "gpu"}, {Platform::cpu_executor, "cpu-executor"}});

constexpr auto block_state_names = std::to_array<Named<BlockState>>({{BlockState::not_started, "not-started"},
                                                                     {BlockState::exited, "exited"},
                                                                     {BlockState::waiting, "waiting"},
                                                                     {BlockState::diverged, "diverged"},
                                                                     {BlockState::running, "running"},
                                                                     {BlockState::unknown, "unknown"}});

constexpr auto memory_names = std::to_array<Named<Memory>>(
    {{Memory::shared, "shared"}, {Memory::device, "device"}, {Memory::pinned, "pinned"}, {Memory::peer, "peer"}});

constexpr auto role_names = std::to_array<Named<RankGroup::Role>>({{RankGroup::Role::culprit, "culprit"},
                                                                   {RankGroup::Role::candidate, "candidate"},
                                                                   {RankGroup::Role::waiting, "waiting"}});

constexpr auto activity_names =
    std::to_array<Named<RankState::Activity>>({{RankState::Activity::unknown, "unknown"},
                                               {RankState::Activity::exited, "exited"},
                                               {RankState::Activity::on_host, "on-host"},
                                               {RankState::Activity::working, "working"},
                                               {RankState::Activity::in_kernel, "in-kernel"},
                                               {RankState::Activity::in_collective, "in-collective"}});

constexpr auto form_names = std::to_array<Named<Collective::Form>>({{Collective::Form::launched, "launched"},
                                                                    {Collective::Form::in_graph, "graph"},
                                                                    {Collective::Form::own_kernel, "kernel"}});

inline std::string_view name_of(Certainty certainty) { return name_in(certainty_names, certainty); }
inline std::string_view name_of(Severity severity) { return name_in(severity_names, severity); }

}  // namespace warpdog
