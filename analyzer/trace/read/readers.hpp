// The reader of each format. Each throws ReadError or sqlite::Error for a file that it cannot read.
#pragma once
#include <filesystem>

#include "analyzer/trace/read/import/import.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "analyzer/trace/read/sql/tables.hpp"

namespace memtoll::read {

Trace read_own(Tables& tables);  // Not yet sealed.
Import read_nsys(Tables& tables);
Import read_nvprof(Tables& tables);
Import read_pytorch(const std::filesystem::path& file);

// The profilers of JAX and TensorFlow write a trace in Chrome's format too, and a protocol buffer beside it.
inline ReadError xla_trace() {
  return ReadError(
      "is a trace of JAX or TensorFlow, which memtoll does not read. Record the program with "
      "`memtoll run -- python PROGRAM.py` instead.");
}

}  // namespace memtoll::read
