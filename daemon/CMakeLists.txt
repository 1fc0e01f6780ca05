add_library(warpdog_diagnosis STATIC
  diagnosis/causes.cpp
  diagnosis/diagnose.cpp
  diagnosis/explain.cpp
  diagnosis/runaway.cpp
  diagnosis/stuck.cpp
  diagnosis/warnings.cpp
  post_mortem.cpp
  report/files.cpp
  report/json.cpp
  report/peers.cpp
  report/report.cpp
  report/source.cpp
  report/store.cpp
  status.cpp
  suppressions.cpp)
target_link_libraries(warpdog_diagnosis PUBLIC warpdog_instrumentation nlohmann_json::nlohmann_json)

add_library(warpdog_daemon STATIC
  board_client.cpp
  executor_client.cpp
  job.cpp
  launch_client.cpp
  member.cpp
  metrics.cpp
  policy.cpp
  process.cpp
  watchdog.cpp)
target_link_libraries(warpdog_daemon PUBLIC warpdog_diagnosis spdlog::spdlog)
