add_subdirectory(common)
add_subdirectory(shmq)
add_subdirectory(shmq-inspect)
