#include "analyzer/model/sites/purpose.hpp"

#include <algorithm>
#include <vector>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/model/sites/owner.hpp"
#include "analyzer/model/sites/packages.hpp"
#include "analyzer/model/sites/via.hpp"

namespace memtoll::sites {
namespace {

bool is_one_of(std::string_view name, Patterns names) { return std::ranges::count(names, name) > 0; }

CallPurpose purpose_of_python(const Frame& frame) {
  const std::string file = with_slashes(frame.file);
  const std::string_view path = package_path(file);
  const auto is = [&](std::string_view in_file, Patterns functions) {
    return path.ends_with(in_file) && is_one_of(frame.function, functions);
  };
  if (is("torch/serialization.py", {"save"}) || is("safetensors/torch.py", {"save_file", "save", "save_model"}))
    return CallPurpose::checkpoint;
  if (is("torch/nn/modules/module.py", {"_apply", "load_state_dict"}) || is("torch/serialization.py", {"load"}) ||
      is("safetensors/torch.py", {"load_file", "load_model"}))
    return CallPurpose::weights;
  if (is("numba/cuda/dispatcher.py", {"launch"})) return CallPurpose::kernel_argument;
  if (is("torch/utils/data/_utils/pin_memory.py", {"_pin_memory_loop"})) return CallPurpose::loader_pinning;
  return CallPurpose::unknown;
}

// `operations` are PyTorch's, innermost first.
CallPurpose purpose_of_operations(const std::vector<std::string_view>& operations) {
  if (operations.empty()) return CallPurpose::unknown;
  const auto has = [&](Patterns names) {
    return std::ranges::any_of(operations, [&](std::string_view name) { return is_one_of(name, names); });
  };
  if (has({"nonzero", "masked_select", "_unique", "_unique2", "unique_dim", "unique_consecutive", "bincount"}))
    return CallPurpose::shape;
  if (has({"bool()", "is_nonzero", "equal", "allclose"})) return CallPurpose::branch;
  const std::string_view written = operations.back();
  if (is_one_of(written, {"item", "float()", "int()", "_local_scalar_dense"})) return CallPurpose::number;
  if (has({"item", "_local_scalar_dense"})) return CallPurpose::argument;
  const bool indexes = is_one_of(written, {"[]", "index", "index_put_", "_index_put_impl_"});
  return indexes && has({"_to_copy"}) ? CallPurpose::index : CallPurpose::unknown;
}

// NVIDIA's compilers name an OpenACC kernel by its function and line: main_42_gpu.
bool is_openacc_kernel(std::string_view name) {
  const std::size_t end = name.rfind("_gpu");
  if (end == std::string_view::npos || end == 0 || !is_one_of(name.substr(end), {"_gpu", "_gpu_red", "_gpu__red"}))
    return false;
  const std::size_t before_line = name.find_last_not_of("0123456789", end - 1);
  return before_line < end - 1 && name[before_line] == '_';
}

Directives directives_of_kernels(const Trace& trace) {
  for (ShapeId shape = 0; shape < trace.shape_count(); ++shape) {
    const std::string_view kernel = trace.name(trace.shape(shape).name);
    if (starts_with_any(kernel, {"nvkernel_", "__omp_offloading_"})) return Directives::openmp;
    if (is_openacc_kernel(kernel.substr(0, kernel.find('(')))) return Directives::openacc;
  }
  return Directives::none;
}

}  // namespace

CallPurpose purpose_of(const Stack& stack) {
  std::vector<std::string_view> operations;
  for (const Frame& frame : library_frames(stack)) {
    if (frame.language == Language::python) {
      if (const CallPurpose purpose = purpose_of_python(frame); purpose != CallPurpose::unknown) return purpose;
    } else if (const std::string_view operation = torch_operation(frame.function); !operation.empty()) {
      operations.push_back(operation);
    }
  }
  return purpose_of_operations(operations);
}

Directives directives_of(const Trace& trace, const Stack& stack) {
  if (stack.empty()) return directives_of_kernels(trace);
  Directives found = Directives::none;
  // The outermost frame decides, because NVIDIA's OpenMP runtime works through its OpenACC one.
  for (const Frame& frame : library_frames(stack)) {
    const std::string_view binary = base_name(frame.module);
    if (starts_with_any(binary, {"libacchost", "libaccdevice", "libacccuda"}) ||
        starts_with_any(frame.function, {"GOACC_", "__pgi_uacc_"}))
      found = Directives::openacc;
    const bool offloads = starts_with_any(frame.function, {"GOMP_target", "__tgt_target", "__nvomp_target"});
    if (offloads || binary.starts_with("libomptarget")) found = Directives::openmp;
  }
  return found;
}

}  // namespace memtoll::sites
