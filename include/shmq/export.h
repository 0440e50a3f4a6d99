#pragma once

/* Marks the public API. Everything else in the shared library is hidden. */
#define SHMQ_API __attribute__((visibility("default")))
