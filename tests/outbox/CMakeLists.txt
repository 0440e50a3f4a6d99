if(NOT TARGET shmq-outbox)
  return()
endif()

shmq_add_test(outbox outbox_test.cpp LIBRARIES shmq_sqlite)
target_compile_definitions(outbox_test PRIVATE SHMQ_OUTBOX="$<TARGET_FILE:shmq-outbox>")
add_dependencies(outbox_test shmq-outbox)

if(TARGET outbox-checkout)
  target_compile_definitions(outbox_test PRIVATE OUTBOX_CHECKOUT="$<TARGET_FILE:outbox-checkout>")
  add_dependencies(outbox_test outbox-checkout)
endif()
