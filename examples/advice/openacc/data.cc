// OpenACC: leaving data on the GPU, and not waiting for it. Each function works on `count` bytes of `data` in place.
#include <cstddef>
#include <vector>

// The directives are indented with their code, which is how memtoll finds the end of each version.
// clang-format off

// Example: stay_on_gpu
// Fix: If the host does not use the arrays between the kernels, put a data region around the loop:
//   `#pragma acc data copy(...)`. The constructs inside it then copy nothing.
// Trap: Inside the region the host's arrays are out of date. Fetch what the host must read there with an update
//   directive.
// Needs: a compiler that offloads OpenACC
extern "C" void stay_on_gpu(bool slow, unsigned char* data, std::size_t count, int steps) {
  if (slow) {
    for (int step = 0; step < steps; ++step) {
      #pragma acc parallel loop copy(data[0 : count])
      for (std::size_t at = 0; at < count; ++at) data[at] = 3 * data[at] + step;
    }
  } else {
    #pragma acc data copy(data[0 : count])
    for (int step = 0; step < steps; ++step) {
      #pragma acc parallel loop copy(data[0 : count])
      for (std::size_t at = 0; at < count; ++at) data[at] = 3 * data[at] + step;
    }
  }
}

// Example: send_async
// Fix: Add `async(1)` to the update and to the compute constructs after it, and put `#pragma acc wait(1)` after the
//   loop.
// Trap: Do not change an array on the host while its update is in flight: give each step its own part.
// Needs: a compiler that offloads OpenACC
extern "C" void send_async(bool slow, unsigned char* data, std::size_t count, int steps) {
  constexpr std::size_t kPart = 1024;
  std::vector<unsigned char> all_inputs(steps * kPart);
  unsigned char* inputs = all_inputs.data();
  const auto fill = [&](int step) {
    for (std::size_t at = 0; at < kPart; ++at) inputs[step * kPart + at] = at + 5 * step;
  };
  #pragma acc enter data copyin(data[0 : count]) create(inputs[0 : steps * kPart])
  if (slow) {
    for (int step = 0; step < steps; ++step) {
      fill(step);
      #pragma acc update device(inputs[step * kPart : kPart])
      #pragma acc parallel loop present(data[0 : count], inputs[0 : steps * kPart])
      for (std::size_t at = 0; at < count; ++at) data[at] = 3 * data[at] + inputs[step * kPart + at % kPart];
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      fill(step);
      #pragma acc update device(inputs[step * kPart : kPart]) async(1)
      #pragma acc parallel loop present(data[0 : count], inputs[0 : steps * kPart]) async(1)
      for (std::size_t at = 0; at < count; ++at) data[at] = 3 * data[at] + inputs[step * kPart + at % kPart];
    }
    #pragma acc wait(1)
  }
  #pragma acc exit data copyout(data[0 : count]) delete (inputs[0 : steps * kPart])
}
