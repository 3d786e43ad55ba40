#include "analyzer/model/sites/notes.hpp"

#include <fmt/core.h>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"

namespace memtoll::sites {
namespace {

std::string on_own_code(const Frame& frame) {
  if (frame.line != 0 || frame.language == Language::python) return "";
  const std::string_view binary = base_name(frame.module);
  if (!frame.function.empty())
    return fmt::format("No line is known in {}. Build it with -g and record with memtoll.", binary);
  return fmt::format("{} is stripped, or was missing or rebuilt when names were looked up. Build it with -g.", binary);
}

}  // namespace

std::string note_on(const Stack& stack, const Frame& frame, Owner owner, Framework framework) {
  if (owner == Owner::user) return on_own_code(frame);
  if (frame.language == Language::python) return "Every Python frame of this stack is in an installed package.";
  if (framework == Framework::julia) {
    return "Julia's frames cannot be named. Mark parts of the program with NVTX.@range to tell its calls apart.";
  }
  if (owner == Owner::generated) {
    return "The caller was compiled at run time and has no name. Mark parts of the program with NVTX ranges.";
  }
  if (std::ranges::any_of(stack, in_backward)) {
    return "PyTorch ran this for backward() on its autograd thread, which has no Python frames.";
  }
  if (frame.module.empty()) return "The trace has no Python frames here. Profile with with_stack=True to get them.";
  return fmt::format("{} made this call, with no frame of the program's own above it.", base_name(frame.module));
}

std::string note_on_no_stack(const Trace& trace, StackId stack) {
  if (stack != 0) return "The stack ends inside CUDA or the system's libraries, so the caller is unknown.";
  if (trace.source(Source::stacks).recorded()) return "These calls were recorded without their stacks.";
  return trace.format == Format::memtoll ? "Stacks were not recorded, so calls are grouped by their API."
                                         : "This capture has no stacks. Record with memtoll run to get the line.";
}

}  // namespace memtoll::sites
