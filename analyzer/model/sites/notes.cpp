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

// Why a stack in Julia has no line of the user's.
std::string on_julia(const Trace& trace, const Stack& stack) {
  const bool unnamed = std::ranges::any_of(stack, [](const Frame& frame) {
    return frame.language == Language::native && frame.module.empty() && frame.function.empty();
  });
  if (!unnamed) {
    return "No function of yours is on this stack. Either a package's own task made the call, or a top-level statement "
           "that Julia interpreted. Put such a statement into a function to get its line, and do not run Julia with "
           "-g0.";
  }
  const std::string& reason = trace.source(Source::stacks).detail;
  return fmt::format("{} Mark parts of the program with NVTX.@range to tell its calls apart.",
                     contains(reason, "Julia") ? reason : "This capture has no names for Julia's frames.");
}

}  // namespace

std::string note_on(const Trace& trace, const Stack& stack, const Frame& frame, Owner owner, Framework framework) {
  if (owner == Owner::user) return on_own_code(frame);
  if (frame.language == Language::python) return "Every Python frame of this stack is in an installed package.";
  if (framework == Framework::julia) return on_julia(trace, stack);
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
  if (std::ranges::count(trace.stack(stack), Language::julia, &Frame::language) > 0)
    return on_julia(trace, trace.stack(stack));
  if (stack != 0) return "The stack ends inside CUDA or the system's libraries, so the caller is unknown.";
  if (trace.source(Source::stacks).recorded()) return "These calls were recorded without their stacks.";
  return trace.format == Format::memtoll ? "Stacks were not recorded, so calls are grouped by their API."
                                         : "This capture has no stacks. Record with memtoll run to get the line.";
}

}  // namespace memtoll::sites
