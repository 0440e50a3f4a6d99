# It starts its servers as the bridge's tests do.
if(NOT TARGET shmq_test_nats)
  return()
endif()

add_executable(shmq-bridge-bench main.cpp)
shmq_configure_target(shmq-bridge-bench)
target_link_libraries(shmq-bridge-bench PRIVATE shmq_test_nats)
add_dependencies(shmq-bridge-bench shmq-bridge)
