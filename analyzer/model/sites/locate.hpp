// Finds the call site in a stack, by telling the user's own code from the libraries that it calls.
#pragma once
#include <array>
#include <cstdint>

#include "analyzer/findings/site.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

// The library in whose terms a fix is written.
enum class Framework : std::uint8_t { runtime, driver, pytorch, cupy, jax, numba, julia };
constexpr auto words_of(Framework /*tag*/) {
  return std::array{"cuda-runtime", "cuda-driver", "pytorch", "cupy", "jax", "numba", "julia"};
}

// Whether a thread waits at a place for copies that a library's helper thread makes.
enum class HelperWait : std::uint8_t {
  none,
  seen,     // Samples show it blocked there, or it went on just as each result arrived.
  assumed,  // The order of the calls suggests it, but not when it began to wait.
};

struct Location {
  Site site;
  Framework framework = Framework::runtime;
  bool through_mpi = false;   // An MPI library made the CUDA call.
  bool through_nccl = false;  // NCCL made the CUDA call.
  bool borrowed = false;      // The site is where another thread stood at the time.
  HelperWait helper_wait = HelperWait::none;
};

// Where a call of `api` with this stack comes from. With no stack, the site's note says why there is none.
Location locate(const Trace& trace, StackId stack, NameId api);

// Equal for two sites exactly when they are one place in the user's program, and call CUDA from one library line.
std::string site_key(const Site& site);

}  // namespace memtoll
