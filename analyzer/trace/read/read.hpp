// Reads a capture of any format into traces.
#pragma once
#include <filesystem>
#include <functional>

#include "analyzer/trace/trace.hpp"

namespace memtoll {

// Receives each process of a capture, sealed.
using TraceSink = std::function<void(Trace&&)>;

// Picks a reader by the file's content. Throws UserError with one line that names the file and the cause.
void read_capture(const std::filesystem::path& file, const TraceSink& sink);

}  // namespace memtoll
