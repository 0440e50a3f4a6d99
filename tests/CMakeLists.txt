find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(support)

# shmq_add_test(NAME SOURCES... [LIBRARIES ...]): a GoogleTest program, labelled NAME in CTest.
function(shmq_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LIBRARIES)
  add_executable(${name}_test ${arg_UNPARSED_ARGUMENTS})
  shmq_configure_target(${name}_test)
  target_link_libraries(${name}_test PRIVATE shmq_test_support GTest::gmock_main ${arg_LIBRARIES})
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST
                       PROPERTIES LABELS ${name} TIMEOUT 180)
endfunction()

shmq_add_test(facade worker/worker_test.cpp c/c_api_test.cpp LIBRARIES shmq::shmq)

if(SHMQ_BUILD_TOOLS)
  add_subdirectory(tools)
  add_subdirectory(faults)
endif()
add_subdirectory(api)
add_subdirectory(bridge)
add_subdirectory(outbox)


include(Pytest.cmake)
add_subdirectory(sim)
add_subdirectory(spin)
