// The input takes the place of the state file.

#include "fuzz/rig.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const shmq::fuzz::Rig rig;
  rig.plant(rig.store().catalog().state, {data, size});
  rig.exercise();
  return 0;
}
