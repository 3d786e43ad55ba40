// OpenMP: leaving data on the GPU, and not waiting for it. Each function works on `count` bytes of `data` in place.
#include <cstddef>
#include <vector>

// The directives are indented with their code, which is how memtoll finds the end of each version.
// clang-format off

// Example: stay_on_gpu
// Fix: If the host does not use the arrays between the kernels, put a data region around the loop:
//   `#pragma omp target data map(tofrom : ...)`. The constructs inside it then copy nothing.
// Trap: Inside the region the host's arrays are out of date. Fetch what the host must read there with an update
//   directive.
// Needs: a compiler that offloads OpenMP
extern "C" void stay_on_gpu(bool slow, unsigned char* data, std::size_t count, int steps) {
  if (slow) {
    for (int step = 0; step < steps; ++step) {
      #pragma omp target teams distribute parallel for map(tofrom : data[0 : count])
      for (std::size_t at = 0; at < count; ++at) data[at] = 3 * data[at] + step;
    }
  } else {
    #pragma omp target data map(tofrom : data[0 : count])
    for (int step = 0; step < steps; ++step) {
      #pragma omp target teams distribute parallel for map(tofrom : data[0 : count])
      for (std::size_t at = 0; at < count; ++at) data[at] = 3 * data[at] + step;
    }
  }
}

// Example: send_async
// Fix: Add `nowait depend(inout : ...)`, with one and the same variable, to the update and to the target constructs
//   after it. Put `#pragma omp taskwait` after the loop.
// Trap: Do not change an array on the host while its update is in flight: give each step its own part.
// Needs: a compiler that offloads OpenMP
extern "C" void send_async(bool slow, unsigned char* data, std::size_t count, int steps) {
  constexpr std::size_t kPart = 1024;
  std::vector<unsigned char> all_inputs(steps * kPart);
  unsigned char* inputs = all_inputs.data();
  const auto fill = [&](int step) {
    for (std::size_t at = 0; at < kPart; ++at) inputs[step * kPart + at] = at + 5 * step;
  };
  #pragma omp target enter data map(to : data[0 : count]) map(alloc : inputs[0 : steps * kPart])
  if (slow) {
    for (int step = 0; step < steps; ++step) {
      fill(step);
      #pragma omp target update to(inputs[step * kPart : kPart])
      #pragma omp target teams distribute parallel for
      for (std::size_t at = 0; at < count; ++at) data[at] = 3 * data[at] + inputs[step * kPart + at % kPart];
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      fill(step);
      #pragma omp target update to(inputs[step * kPart : kPart]) nowait depend(inout : data[0])
      #pragma omp target teams distribute parallel for nowait depend(inout : data[0])
      for (std::size_t at = 0; at < count; ++at) data[at] = 3 * data[at] + inputs[step * kPart + at % kPart];
    }
    #pragma omp taskwait
  }
  #pragma omp target exit data map(from : data[0 : count]) map(delete : inputs[0 : steps * kPart])
}
