# The sanitizers cannot follow fibers that are switched by hand and never unwound.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()

find_package(Boost 1.74 REQUIRED COMPONENTS context)

shmq_add_core(shmq_simulated plumbing fast_path log persist api)
target_compile_definitions(shmq_simulated PUBLIC SHMQ_SIMULATION)
# Faults are aimed at places in the code, which inlining keeps apart.
target_compile_options(shmq_simulated PUBLIC -O1)

shmq_add_test(sim
  disk.cpp kernel.cpp kernel_files.cpp report.cpp scheduler.cpp
  actors.cpp audit.cpp clients.cpp group_model.cpp ledger.cpp storm.cpp world.cpp
  runs.cpp storm_test.cpp
  LIBRARIES shmq_simulated Boost::context)
set_target_properties(sim_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(disk.cpp kernel.cpp kernel_files.cpp report.cpp scheduler.cpp
                            PROPERTIES UNITY_GROUP machine)
set_source_files_properties(
  actors.cpp audit.cpp clients.cpp group_model.cpp ledger.cpp storm.cpp world.cpp
  PROPERTIES UNITY_GROUP model)
set_source_files_properties(runs.cpp storm_test.cpp PROPERTIES UNITY_GROUP tests)
