# A user's project. FROM says how it gets shmq, and LANGUAGE what it is written in.
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES ${LANGUAGE})
enable_testing()

if(FROM STREQUAL "find_package")
  find_package(shmq 0.1 REQUIRED)
elseif(FROM STREQUAL "add_subdirectory")
  add_subdirectory(${SHMQ_SOURCE} shmq)
else()
  include(FetchContent)
  FetchContent_Declare(shmq GIT_REPOSITORY ${SHMQ_URL} GIT_TAG main SOURCE_DIR ${SHMQ_SOURCE})
  FetchContent_MakeAvailable(shmq)
endif()

add_executable(app $<IF:$<STREQUAL:${LANGUAGE},C>,app.c,app.cpp>)
target_link_libraries(app PRIVATE shmq::shmq)
