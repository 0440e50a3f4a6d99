add_library(shmq_test_support STATIC child.cpp scratch.cpp)
shmq_configure_target(shmq_test_support)
target_compile_features(shmq_test_support PUBLIC cxx_std_20)
target_include_directories(shmq_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
