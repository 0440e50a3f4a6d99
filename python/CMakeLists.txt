# The module calls the C API through ctypes, so one build serves every Python from 3.9 on.
find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(STATUS "Skipping the Python module, which needs Python 3.9")
  return()
endif()

cmake_path(GET Python3_SITELIB FILENAME packages)  # Debian's is dist-packages.
set(SHMQ_PYTHON_INSTALL_DIR lib/python3.${Python3_VERSION_MINOR}/${packages}
    CACHE STRING "Where the Python module goes, under the prefix")

# With this directory's build directory on PYTHONPATH, the module works without being installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/shmq)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS shmq/*.py shmq/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

find_package(Threads REQUIRED)
add_library(shmq-python MODULE $<TARGET_OBJECTS:shmq_objects>)
target_link_libraries(shmq-python PRIVATE $<TARGET_PROPERTY:shmq,LINK_LIBRARIES>)
shmq_limit_exports(shmq-python exports-c.map)
set_target_properties(shmq-python PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)

if(SHMQ_INSTALL)
  install(FILES ${sources} DESTINATION ${SHMQ_PYTHON_INSTALL_DIR}/shmq)
  install(TARGETS shmq-python DESTINATION ${SHMQ_PYTHON_INSTALL_DIR}/shmq)
endif()
