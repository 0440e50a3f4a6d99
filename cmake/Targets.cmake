# Gives one of shmq's own targets the project's language level and warnings.
function(shmq_configure_target target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
                         $<$<BOOL:${SHMQ_WERROR}>:-Werror>)
endfunction()

# Has a shared library export only what a version script in this directory lists. It is never
# unloaded, since a thread that is stuck on the disk may outlive the queue's close.
function(shmq_limit_exports target script)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${script})
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()
