#pragma once

// What every function of the C API does at its edge: checks pointers and catches exceptions.

#include <string_view>
#include <type_traits>

#include <shmq/shmq.h>

namespace shmq::c {

/// Stores the exception being handled for shmq_last_error, and returns its shmq_result.
int record_fault() noexcept;

/// Returns what `call` returns, SHMQ_OK if that is nothing, or the fault that it throws.
template <class Call>
int guarded(Call call) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
      return SHMQ_OK;
    } else {
      return call();
    }
  } catch (...) {
    return record_fault();
  }
}

[[noreturn]] void refuse_null(std::string_view name);

template <class Pointee>
Pointee* required(Pointee* pointer, std::string_view name) {
  if (pointer == nullptr) refuse_null(name);
  return pointer;
}

inline std::string_view view(const void* data, std::size_t size, std::string_view name) {
  if (size == 0) return {};
  return {static_cast<const char*>(required(data, name)), size};
}

}  // namespace shmq::c
