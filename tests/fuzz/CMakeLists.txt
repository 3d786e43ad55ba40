# Every test build compiles the harness, so that it keeps up with the code. Only tests/fuzz/run links it.
add_library(fuzz_harness OBJECT readers.cpp)
target_link_libraries(fuzz_harness PUBLIC memtoll_output)
if(MEMTOLL_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE fuzz_harness)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
endif()
