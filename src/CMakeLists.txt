add_library(shmq INTERFACE)
add_library(shmq::shmq ALIAS shmq)
target_include_directories(shmq INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(shmq INTERFACE cxx_std_20)
