add_library(warpdog_diagnosis STATIC
  diagnosis/absent_blocks.cpp
  diagnosis/causes.cpp
  diagnosis/compare.cpp
  diagnosis/diagnose.cpp
  diagnosis/due_signals.cpp
  diagnosis/join.cpp
  diagnosis/ranks.cpp
  diagnosis/rules/block_waits.cpp
  diagnosis/rules/global_polls.cpp
  diagnosis/rules/global_signals.cpp
  diagnosis/rules/primitives.cpp
  diagnosis/rules/rules.cpp
  diagnosis/rules/seen_arrivals.cpp
  diagnosis/rules/signallers.cpp
  diagnosis/runaway.cpp
  diagnosis/stuck.cpp
  diagnosis/sync_usage.cpp
  diagnosis/unmarked.cpp
  diagnosis/wait_graph.cpp)
target_link_libraries(warpdog_diagnosis PUBLIC warpdog_model)

add_library(warpdog_report STATIC
  policy/decide.cpp
  policy/policy.cpp
  policy/suppressions.cpp
  report/evidence_directory.cpp
  report/job_verdict.cpp
  report/json.cpp
  report/report.cpp
  report/source.cpp
  report/store.cpp
  report/wording/advice.cpp
  report/wording/hosts.cpp
  report/wording/notes.cpp
  report/wording/phrases.cpp
  report/wording/ranks.cpp
  report/wording/risks.cpp
  report/wording/stalls.cpp
  report/wording/waiters.cpp
  report/wording/waits.cpp
  report/wording/wording.cpp)
target_link_libraries(warpdog_report PUBLIC warpdog_diagnosis warpdog_instrumentation nlohmann_json::nlohmann_json)

add_library(warpdog_watch STATIC
  watch/attachment.cpp
  watch/case_book.cpp
  watch/job.cpp
  watch/job_evidence.cpp
  watch/lost_watch.cpp
  watch/metrics.cpp
  watch/node.cpp
  watch/process.cpp
  watch/report_batch.cpp
  watch/sources/board_source.cpp
  watch/sources/examination.cpp
  watch/sources/executor_source.cpp
  watch/sources/launch_source.cpp
  watch/sources/live_samples.cpp
  watch/sources/open.cpp
  watch/sources/source.cpp
  watch/status.cpp
  watch/survey.cpp
  watch/watchdog.cpp
  watch/watched_process.cpp)
target_link_libraries(warpdog_watch PUBLIC warpdog_report spdlog::spdlog)
