#include "analyzer/model/sites/locate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/model/sites/julia.hpp"
#include "analyzer/model/sites/notes.hpp"
#include "analyzer/model/sites/owner.hpp"
#include "analyzer/model/sites/packages.hpp"
#include "analyzer/model/sites/via.hpp"
#include "memtoll/api.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

using sites::Owner;

// How suitable a frame is as the call site. The innermost frame of the highest rank is chosen.
enum class Rank : std::uint8_t { none, library_code, generated, framework_line, user_code, package_line, user_line };

Rank rank_of(const Frame& frame, Owner owner) {
  const bool native = frame.language == Language::native;
  switch (owner) {
    case Owner::user:
      return frame.line != 0 ? Rank::user_line : Rank::user_code;
    case Owner::package:
      return native ? Rank::library_code : Rank::package_line;
    case Owner::framework:
      return native ? Rank::library_code : Rank::framework_line;
    case Owner::generated:
      return Rank::generated;
    case Owner::system:
      break;
  }
  return Rank::none;
}

// Chooses the frame of the call site. If all frames are in libraries, the innermost one would be the same helper for
// every call. So the outermost operation is chosen, such as ToCopyBackward0 or MPI_Send, which tells the calls apart.
std::optional<std::size_t> choose(const Stack& stack, std::span<const Owner> owners) {
  std::optional<std::size_t> best;
  Rank best_rank = Rank::none;
  for (std::size_t index = 0; index < stack.size(); ++index) {
    const Rank rank = rank_of(stack[index], owners[index]);
    const bool better_name = rank == Rank::library_code && best_rank == rank && !stack[index].function.empty() &&
                             (stack[*best].function.empty() || sites::is_operation(stack[index]));
    if (rank > best_rank || better_name) {
      best = index;
      best_rank = rank;
    }
  }
  return best;
}

bool is_kernel(const Trace& trace, const std::string& name) {
  for (ShapeId shape = 0; shape < trace.shape_count() && !name.empty(); ++shape) {
    const std::string& kernel = trace.name(trace.shape(shape).name);
    if (contains(kernel, name) && short_name(kernel) == name) return true;
  }
  return false;
}

// Marks a kernel's host-side launch function as a system frame. Without line numbers or nvcc's stub, it can be
// recognised only by having the name of a kernel.
void fold_kernels(const Trace& trace, const Stack& stack, std::span<Owner> owners) {
  for (std::size_t index = 0; index < stack.size(); ++index) {
    if (owners[index] == Owner::system) continue;
    const Frame& frame = stack[index];
    if (owners[index] != Owner::user || frame.line != 0 || !is_kernel(trace, short_name(frame.function))) return;
    owners[index] = Owner::system;
  }
}

Frame shortened(const Stack& stack, std::size_t index) {
  Frame frame = stack[index];
  if (frame.language == Language::julia) frame.function = sites::julia_function(std::span(stack).subspan(index));
  if (frame.language == Language::native) frame.function = short_name(frame.function);
  return frame;
}

// Shortens a stack for display. Of the frames that the site calls, only the line of the package that made the call is
// kept. Among the site's callers, each run of library frames is folded into its outermost one. System frames and
// plumbing are dropped.
Stack folded(const Stack& stack, std::span<const Owner> owners, std::size_t site) {
  Stack kept;
  for (std::size_t index = 0; index < site && kept.empty(); ++index) {
    if (rank_of(stack[index], owners[index]) == Rank::package_line) kept.push_back(shortened(stack, index));
  }
  kept.push_back(shortened(stack, site));
  Rank run = Rank::user_line;
  for (std::size_t index = site + 1; index < stack.size(); ++index) {
    const Rank rank = rank_of(stack[index], owners[index]);
    if (rank == Rank::none || sites::is_plumbing(stack[index])) continue;
    const bool in_run = run != Rank::user_line;
    if (owners[index] == Owner::user || !in_run) {
      kept.push_back(shortened(stack, index));
      run = owners[index] == Owner::user ? Rank::user_line : rank;
    } else if (rank >= run) {
      kept.back() = shortened(stack, index);
      run = rank;
    }
  }
  return kept;
}

std::optional<Framework> framework_of_process(const Trace& trace) {
  if (trace.format == Format::pytorch) return Framework::pytorch;
  if (base_name(trace.facts.text(fact::executable)).starts_with("julia")) return Framework::julia;
  return std::nullopt;
}

// Without a stack, the names of a process's kernels still show which framework launched them.
std::optional<Framework> framework_of_kernels(const Trace& trace) {
  for (ShapeId shape = 0; shape < trace.shape_count(); ++shape) {
    const std::string& kernel = trace.name(trace.shape(shape).name);
    if (contains(kernel, "at::native::")) return Framework::pytorch;
    if (kernel.starts_with("cupy_")) return Framework::cupy;
    if (contains(kernel, "cudapy::")) return Framework::numba;
  }
  return std::nullopt;
}

// A fix is made at the site, so only the frames from there down to CUDA decide its framework. For example, a PyTorch
// extension that calls CUDA itself gets advice in CUDA's terms.
std::optional<Framework> framework_in(std::span<const Frame> frames) {
  for (const Frame& frame : frames) {
    if (const std::optional<Framework> framework = sites::framework_of(frame)) return framework;
  }
  return std::nullopt;
}

// The innermost line of a package that does more than pass the call on. `beneath` holds the frames that the site calls.
std::optional<LibraryLine> library_line(std::span<const Frame> beneath) {
  for (auto frame = beneath.begin(); frame != beneath.end(); ++frame) {
    if (frame->language == Language::julia && sites::julia_owner(*frame) == Owner::package) {
      return LibraryLine{std::string(sites::julia_package(frame->file)), frame->file, frame->line,
                         sites::julia_function({frame, beneath.end()})};
    }
    if (frame->language != Language::python || sites::is_plumbing(*frame)) continue;
    const std::string file = sites::with_slashes(frame->file);
    std::string_view package = sites::package_path(file);
    if (package.empty()) continue;
    package = package.substr(0, package.find_first_of("/."));
    auto named = frame;  // A lambda or a comprehension goes by the function around it.
    while (named->function.starts_with('<') && named + 1 != beneath.end() && named[1].file == frame->file) ++named;
    return LibraryLine{std::string(package), frame->file, frame->line, named->function};
  }
  return std::nullopt;
}

Site site_at(const Trace& trace, const Stack& stack, std::span<const Owner> owners, std::size_t index,
             Framework framework) {
  const Frame frame = shortened(stack, index);
  Site site{.file = frame.file, .line = frame.line, .function = frame.function, .module = frame.module};
  if (frame.line == 0 && frame.address != 0) {
    site.module += fmt::format("{}{:#x}", frame.module.empty() ? "" : "+", frame.address);
  }
  const bool own_operation = owners[index] != Owner::user && sites::is_operation(frame);
  site.via = sites::operation_of(std::span(stack).first(own_operation ? index + 1 : index), owners, frame.language);
  // Without a frame of the user's, as under an installed command, the site is itself a package's line.
  site.library = library_line(std::span(stack).first(index));
  if (!site.library && rank_of(frame, owners[index]) == Rank::package_line && !sites::is_plumbing(frame))
    site.library = library_line(std::span(stack).subspan(index));
  site.note = sites::note_on(trace, stack, frame, owners[index], framework);
  site.stack = folded(stack, owners, index);
  return site;
}

// A light recording sees a launch only in the driver's call. If the program calls the runtime at all, the launch is
// taken to have come through it.
bool is_driver_call(const Trace& trace, const ApiTraits& traits) {
  if (!trace.light || traits.role != ApiRole::launch) return traits.driver;
  for (NameId name = 0; name < trace.name_count(); ++name) {
    const ApiTraits other = api_traits(trace.name(name));
    if (other.role != ApiRole::other && !other.driver) return false;
  }
  return true;
}

}  // namespace

Location locate(const Trace& trace, StackId stack, NameId api) {
  const Stack& frames = trace.stack(stack);
  const ApiTraits traits = api_traits(trace.name(api));
  const bool calls_driver = is_driver_call(trace, traits);
  std::vector<Owner> owners = sites::owners_of(frames, traits.role != ApiRole::other && !calls_driver);
  if (traits.role == ApiRole::launch) fold_kernels(trace, frames, owners);
  const std::optional<std::size_t> index = choose(frames, owners);
  const std::span beneath = std::span(frames).first(index ? *index + 1 : frames.size());

  std::optional<Framework> framework = framework_in(beneath);
  if (!framework) framework = framework_of_process(trace);
  if (!framework && !index) framework = framework_of_kernels(trace);
  Location location{.framework = framework.value_or(calls_driver ? Framework::driver : Framework::runtime),
                    .through_mpi = std::ranges::any_of(beneath, sites::is_mpi),
                    .through_nccl = std::ranges::any_of(beneath, sites::is_nccl)};
  location.site = index ? site_at(trace, frames, owners, *index, location.framework)
                        : Site{.note = sites::note_on_no_stack(trace, stack)};
  if (location.site.function.empty() && (!index || owners[*index] == Owner::generated)) {
    location.site.function = trace.name(api);
  }
  return location;
}

std::string site_key(const Site& site) {
  if (site.library) return fmt::format("{}:{}\n{}:{}", site.file, site.line, site.library->file, site.library->line);
  if (site.line != 0) return fmt::format("{}:{}", site.file, site.line);
  // The address of generated code differs from one process to the next.
  return fmt::format("{}\n{}", site.module.starts_with("0x") ? "" : site.module, site.function);
}

}  // namespace memtoll
