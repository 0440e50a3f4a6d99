add_executable(checkout checkout.cpp)
shmq_configure_target(checkout)
target_link_libraries(checkout PRIVATE shmq_tools_common)

add_executable(email-worker email_worker.cpp emailed_orders.cpp provider_client.cpp)
shmq_configure_target(email-worker)
target_link_libraries(email-worker PRIVATE shmq_tools_common SQLite::SQLite3)

add_executable(outbox-checkout outbox_checkout.cpp)
shmq_configure_target(outbox-checkout)
target_link_libraries(outbox-checkout PRIVATE shmq_tools_common SQLite::SQLite3)

# Everything that demo.py runs.
add_custom_target(shop DEPENDS checkout email-worker shmq_cli shmq_inspect)
