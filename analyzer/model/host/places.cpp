#include "analyzer/model/host/places.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/model/sites/owner.hpp"
#include "analyzer/model/sites/packages.hpp"

namespace memtoll {
namespace {

bool in_file(std::span<const Frame> frames, Patterns files) {
  return std::ranges::any_of(frames, [&](const Frame& frame) { return contains_any(frame.file, files); });
}

bool in_function(std::span<const Frame> frames, Patterns names) {
  return std::ranges::any_of(frames, [&](const Frame& frame) { return contains_any(frame.function, names); });
}

bool is_compiling(const Stack& stack) {
  return in_file(stack, {"torch/_dynamo/convert_frame.py", "triton/compiler/compiler.py", "jax/_src/compiler.py",
                         "/core/compiler.py", "numba/cuda/compiler.py", "cupy/cuda/compiler.py"}) ||
         in_function(stack, {"compile_fx_inner", "(dynamo_timed)", "trace_to_jaxpr", "lower_jaxpr_to_module"});
}

bool waits_for_loader(const Stack& stack, HostState state) {
  if (state == HostState::unknown && in_function(stack, {"_MultiProcessingDataLoaderIter.__next__"})) return true;
  return (state == HostState::blocked || state == HostState::unknown) &&
         std::ranges::any_of(stack, [](const Frame& frame) {
           return frame.file.ends_with("dataloader.py") && frame.function.ends_with("_try_get_data");
         });
}

// Whether the thread stands in Python's own code for a queue, and not in something that this code calls back.
bool waits_for_queue(const Stack& stack) {
  for (const Frame& frame : stack) {
    if (frame.language != Language::python) continue;
    const std::string_view file = base_name(frame.file);
    if (file == "queue.py" || file == "queues.py") return true;
    if (file != "threading.py" && file != "connection.py" && file != "selectors.py") return false;
  }
  return false;
}

HostActivity activity_when_blocked(const Stack& stack, HostCause cause) {
  if (waits_for_queue(stack)) return HostActivity::queue;
  if (cause == HostCause::child || in_file(stack, {"/subprocess.py", "multiprocessing/popen_"}))
    return HostActivity::child;
  switch (cause) {
    case HostCause::sleep:
      return HostActivity::sleep;
    case HostCause::poll:
    case HostCause::socket:
    case HostCause::pipe:
      return HostActivity::socket;
    case HostCause::file:
      return HostActivity::file;
    default:
      return HostActivity::threads;
  }
}

// A PyTorch trace has no states, so the function on top has to tell.
HostActivity activity_by_name(const Stack& stack) {
  if (stack.empty()) return HostActivity::unseen;
  if (waits_for_queue(stack)) return HostActivity::queue;
  const std::span top = std::span(stack).first(1);
  if (in_function(top, {"run_backward", "acquire of _thread"})) return HostActivity::threads;
  if (in_function(top, {"<built-in function sleep>"})) return HostActivity::sleep;
  return in_function(top, {" of socket object", " of select."}) ? HostActivity::socket : HostActivity::code;
}

HostActivity activity_of(const Stack& stack, HostState state, HostCause cause) {
  if (cause == HostCause::garbage) return HostActivity::garbage;
  if (state == HostState::no_core) return HostActivity::no_core;
  if (is_compiling(stack)) return HostActivity::compiling;
  if (in_function(stack, {"rebuild_storage_"})) return HostActivity::receiving;
  if (waits_for_loader(stack, state)) return HostActivity::loader;
  if (in_file(stack, {"data/_utils/fetch.py"}) || in_function(stack, {"_SingleProcessDataLoaderIter.__next__"}))
    return HostActivity::loading;
  if (state == HostState::disk) return HostActivity::file;
  if (state == HostState::blocked) return activity_when_blocked(stack, cause);
  return state == HostState::running ? HostActivity::code : activity_by_name(stack);
}

// Names the operator that the program called, or else the innermost function that is not Python's own.
void name_function(const Stack& stack, HostPlace& place) {
  const auto is_operator = [](const Frame& frame) { return frame.function.starts_with("aten::"); };
  if (const auto outermost = std::find_if(stack.rbegin(), stack.rend(), is_operator); outermost != stack.rend()) {
    place.function = outermost->function;
    return;
  }
  const std::vector<sites::Owner> owners = sites::owners_of(stack, false);
  const auto found = std::ranges::find_if(owners, [](sites::Owner owner) { return owner != sites::Owner::system; });
  if (found == owners.end()) return;
  const Frame& frame = stack[found - owners.begin()];
  const bool is_own = *found == sites::Owner::user;
  place.in_package = !is_own && !contains(frame.file, "numpy/");
  place.function =
      is_own || frame.file.empty() ? frame.function : fmt::format("{} ({})", frame.function, base_name(frame.file));
}

}  // namespace

bool waits_in_python(const Stack& stack) {
  const auto innermost = std::ranges::find(stack, Language::python, &Frame::language);
  if (innermost == stack.end() || !sites::package_path(innermost->file).empty()) return false;
  const std::string& file = innermost->file;
  return sites::in_standard_library(file) &&
         contains_any(file, {"threading.py", "queue.py", "selectors.py", "concurrent/", "multiprocessing/"});
}

HostPlaceId HostPlaces::index_of(const HostStretch& stretch) {
  const auto [known, added] = by_sample_.try_emplace({stretch.stack, stretch.state, stretch.cause});
  UsualStacks::Use& use = known->second;
  if (added) use.place = find_or_add(stretch);
  if (usual_.count(use) && places_[use.place].located) {
    Site& shown = places_[use.place].location.site;
    Site usual = locate(trace_, stretch.stack, 0).site;
    if (site_key(usual) == site_key(shown)) shown.stack = std::move(usual.stack);
  }
  return use.place;
}

HostPlaceId HostPlaces::find_or_add(const HostStretch& stretch) {
  const Stack& stack = trace_.stack(stretch.stack);
  HostPlace place{.activity = activity_of(stack, stretch.state, stretch.cause), .located = !stack.empty()};
  if (place.activity == HostActivity::unseen) return 0;
  if (place.located) place.location = locate(trace_, stretch.stack, 0);
  if (place.activity == HostActivity::code) name_function(stack, place);
  const Site& site = place.location.site;
  const auto [named, is_new] =
      by_name_.try_emplace({place.activity, fmt::format("{}:{}", site.file, site.line), place.function},
                           static_cast<HostPlaceId>(places_.size()));
  if (is_new) places_.push_back(std::move(place));
  return named->second;
}

}  // namespace memtoll
