add_library(warpdog_daemon STATIC
  client.cpp
  diagnosis/causes.cpp
  diagnosis/diagnose.cpp
  diagnosis/explain.cpp
  diagnosis/stuck.cpp
  diagnosis/warnings.cpp
  executor_client.cpp
  job.cpp
  launch_client.cpp
  policy.cpp
  post_mortem.cpp
  process.cpp
  report/files.cpp
  report/json.cpp
  report/source.cpp
  report/store.cpp
  suppressions.cpp
  watchdog.cpp)
target_link_libraries(warpdog_daemon PUBLIC warpdog_instrumentation spdlog::spdlog PRIVATE nlohmann_json::nlohmann_json)
