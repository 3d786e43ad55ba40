#include "analyzer/trace/read/read.hpp"

#include <fmt/core.h>

#include <variant>

#include "analyzer/base/error.hpp"
#include "analyzer/trace/gpu_times.hpp"
#include "analyzer/trace/read/detect.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "analyzer/trace/read/readers.hpp"

namespace memtoll {
namespace read {
namespace {

using Contents = std::variant<Trace, Import>;

Contents read_database(const std::filesystem::path& file) {
  Tables tables(file);
  const std::optional<Format> format = format_of(tables);
  if (format == Format::memtoll) return read_own(tables);
  if (format == Format::nsys) return read_nsys(tables);
  if (format == Format::nvprof) return read_nvprof(tables);
  throw ReadError("is an SQLite database, but not one that memtoll, Nsight Systems or nvprof wrote.");
}

Contents read_contents(const std::filesystem::path& file) {
  try {
    return container_of(file) == Container::sqlite ? read_database(file) : read_pytorch(file);
  } catch (const ReadError& refusal) {
    throw UserError(fmt::format("{} {}", file.string(), refusal.what()));
  } catch (const sqlite::Error& error) {
    throw UserError(fmt::format("{} {}", file.string(), explain(error)));
  }
}

}  // namespace
}  // namespace read

// The file is closed before the sink runs, so that a slow analysis does not hold up a live writer's checkpoints.
void read_capture(const std::filesystem::path& file, const TraceSink& sink) {
  read::Contents contents = read::read_contents(file);
  const auto deliver = [&](Trace&& trace) {
    trace.path = file.string();
    trace.seal();
    discard_impossible_gpu_times(trace);
    sink(std::move(trace));
  };
  if (Trace* own = std::get_if<Trace>(&contents)) return deliver(std::move(*own));
  std::get<read::Import>(contents).deliver(deliver);
}

}  // namespace memtoll
