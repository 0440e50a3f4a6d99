// The input takes the place of a log file: the one in which its first record belongs.

#include "fuzz/rig.hpp"
#include "log/format.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace shmq;
  const fuzz::Rig rig;
  const log::Catalog catalog = rig.store().catalog();
  const log::Span& span =
      catalog.span_of(wire::Decoder({data, size}).get<log::RecordHeader>().offset);
  rig.plant(span.fate == log::Span::stored ? span.file : catalog.spans.back().file, {data, size});
  rig.exercise();
  return 0;
}
