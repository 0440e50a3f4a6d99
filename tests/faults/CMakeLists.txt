add_executable(shmq_storm
  storm/audit.cpp storm/crew.cpp storm/ledger.cpp storm/main.cpp storm/traffic.cpp
  storm/workers.cpp)
shmq_configure_target(shmq_storm)
set_target_properties(shmq_storm PROPERTIES OUTPUT_NAME shmq-storm UNITY_BUILD ON)
target_link_libraries(shmq_storm PRIVATE shmq_test_support shmq_tools_common)
foreach(kind durable trimmed compacted memory)
  add_test(NAME faults.Storm.${kind} COMMAND shmq_storm run --kind ${kind} --kills 60 --seed 1)
  set_tests_properties(faults.Storm.${kind} PROPERTIES LABELS faults TIMEOUT 180)
endforeach()
