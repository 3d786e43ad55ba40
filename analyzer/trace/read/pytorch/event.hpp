// One element of "traceEvents", as the text of the fields that matter. An absent field is empty.
#pragma once
#include <array>
#include <cstdint>
#include <string_view>

#include "analyzer/trace/read/json/scanner.hpp"

namespace memtoll::read {

enum class Category : std::uint8_t { other, copy, memset, kernel, call, wait, op, old_op, annotation, python, session };

struct TraceEvent {
  struct Arguments {
    std::string_view name, correlation, bytes, device, context, stream, graph, from_device, to_device, registers,
        shared_memory, call_stack, record_call, record_stream, original_stream, direction, src_kind, dst_kind, rank,
        process_group, rank_in_group;
    std::array<std::string_view, 3> grid, block;

    std::string_view* field(std::string_view key);  // Null for a key that is not needed.
  };

  Category category = Category::other;
  std::string_view phase, name, pid, tid, start, duration, flow;
  Arguments args;

  std::string_view* field(std::string_view key);
};

Category category_of(std::string_view name);

TraceEvent scan_event(Scanner& json);

}  // namespace memtoll::read
