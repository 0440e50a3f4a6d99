# Gives one of shmq's own targets the project's language level and warnings.
function(shmq_configure_target target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
                         $<$<BOOL:${SHMQ_WERROR}>:-Werror>)
endfunction()
