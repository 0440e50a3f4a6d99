cmake_minimum_required(VERSION 3.25)
project(shmq VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A durable work queue between processes, in shared memory")

include(GNUInstallDirs)
include(cmake/Targets.cmake)

option(SHMQ_BUILD_TOOLS "Build shmq and shmq-inspect" ${PROJECT_IS_TOP_LEVEL})
option(SHMQ_BUILD_BENCH "Build the benchmark" OFF)
option(SHMQ_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

add_subdirectory(src)
if(SHMQ_BUILD_TOOLS)
  add_subdirectory(tools)
endif()

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

if(SHMQ_BUILD_BENCH)
  add_subdirectory(bench)
endif()
