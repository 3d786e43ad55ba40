#include "analyzer/model/sites/owner.hpp"

#include <algorithm>
#include <string>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/model/sites/julia.hpp"
#include "analyzer/model/sites/packages.hpp"
#include "memtoll/api.hpp"

namespace memtoll::sites {
namespace {

// Python names code that has no file in angle brackets. Such code is the user's only if it was typed in, which the
// methods that dataclasses generate were not.
bool is_made_up(const Frame& frame) {
  if (frame.file == "<string>") return frame.function.starts_with("__");
  return frame.file.starts_with('<') && !starts_with_any(frame.file, {"<stdin", "<ipython-", "<python-input-"});
}

Owner python_owner(const Frame& frame) {
  const std::string file = with_slashes(frame.file);
  if (only_runs_the_program(file)) return Owner::system;
  const std::string_view package = package_path(file);
  const bool beneath_framework = starts_with_any(package, {"triton/", "numpy/", "cuda/", "cupy_backends/", "nvtx/"});
  if (framework_of(frame) || beneath_framework) return Owner::framework;
  if (!package.empty()) return Owner::package;
  const bool entry_script = file.ends_with("/bin/" + std::string(base_name(file))) && frame.function == "<module>" &&
                            !contains(base_name(file), ".");
  return file.empty() || is_made_up(frame) || in_standard_library(file) || entry_script ? Owner::system : Owner::user;
}

bool is_system_module(std::string_view path) {
  return contains_any(path, {"/lib-dynload/", "/.triton/"}) ||
         starts_with_any(base_name(path),
                         {"libmemtoll",        "libcupti",       "libcuda.",  "libcudart",    "libnvidia-",
                          "libnvToolsExt",     "libc.so",        "libc-2",    "libpthread",   "libdl.",
                          "libstdc++",         "libc++",         "libgcc_s",  "libgomp",      "libomp.",
                          "libiomp",           "libffi",         "ld-linux",  "libpython",    "python3",
                          "libjulia",          "libasan",        "libtsan",   "linux-vdso",   "[",
                          "libToolsInjection", "nvcuda",         "ntdll",     "kernel32",     "cudart",
                          "libamdhip64",       "libhsa-runtime", "libhsakmt", "libamd_comgr", "libroctracer",
                          "librocprofiler",    "libroctx"});
}

bool is_installed_module(std::string_view path) {
  const bool conda =
      contains_any(path, {"/conda", "/.conda", "miniconda", "anaconda", "mamba", "miniforge", "/.pixi/"}) &&
      contains(path, "/lib/");
  return conda || !package_path(path).empty() ||
         starts_with_any(
             path, {"/usr/lib", "/lib/", "/lib64/", "/usr/local/cuda", "/opt/nvidia/", "/opt/hpcx/", "/opt/rocm"}) ||
         starts_with_any(
             base_name(path),
             {"libcublas",   "libcudnn",     "libcufft",     "libcurand",    "libcusolver",  "libnpp",
              "libcusparse", "libcufile",    "libcutensor",  "libnvinfer",   "libnvjpeg",    "libnvshmem",
              "libacchost",  "libaccdevice", "libacccuda",   "libnvomp",     "libcudafor",   "libkokkos",
              "librocblas",  "libhipblas",   "libMIOpen",    "librocfft",    "libhipfft",    "librocrand",
              "libhiprand",  "libomptarget", "librocsolver", "libhipsolver", "librocsparse", "libhipsparse"});
}

// HIP's functions count as CUDA's.
bool is_cuda_function(std::string_view name) {
  const bool like_api =
      starts_word_after(name, "cuda") || starts_word_after(name, "cu") || starts_word_after(name, "hip");
  return (like_api && !contains(name, "::") && api_traits(name).role != ApiRole::other) ||
         starts_with_any(name, {"libcudart_static_", "__cuda", "cudart::", "cudaApi", "__device_stub_",
                                "__wrapper__device_stub_", "__nv_hdl_", "__sti__", "__hip", "hip::", "hip_impl::"});
}

// A program that embeds Python can have the interpreter linked into it.
bool is_interpreter(const Frame& frame, std::string_view name) {
  return name.starts_with("_Py") || (contains_any(frame.file, {"/Include/", "/Objects/", "/Python/"}) &&
                                     contains_any(frame.file, {"/cpython", "/Python-3"}));
}

// Recognises system code that is compiled or linked into the user's own binary.
bool is_system_source(const Frame& frame, std::string_view name) {
  return is_cuda_function(name) || name == "_start" || starts_with_any(name, {"std::", "__gnu_cxx::", "__libc_"}) ||
         contains_any(frame.file, {"/include/c++/", "/include/crt/", "/cuda_runtime.h", "/cuda_runtime_api.h",
                                   "/nvtx3/", ".cudafe1.stub.c", "/include/hip/"});
}

bool is_package_source(const Frame& frame, std::string_view name) {
  return starts_with_any(name, {"thrust::", "cub::", "cuda::std::", "cuda::__",
                                "Kokkos::", "rmm::", "rocprim::", "hipcub::", "pybind11::"}) ||
         frame.file.starts_with("/usr/include/") || !package_path(frame.file).empty() ||
         contains_any(frame.file, {"/include/cccl/", "/include/thrust/", "/include/cub/", "-linux/include/"});
}

Owner native_owner(const Frame& frame) {
  if (frame.module.empty() && frame.function.empty()) return Owner::generated;
  if (is_system_module(frame.module) || base_name(frame.module) == "python") return Owner::system;
  if (const std::optional<Framework> framework = framework_of(frame)) {
    return *framework == Framework::julia ? Owner::system : Owner::framework;
  }
  const std::string name = short_name(frame.function);
  if (is_system_source(frame, name) || is_interpreter(frame, name)) return Owner::system;
  const bool package = is_installed_module(frame.module) || is_mpi(frame) || is_nccl(frame);
  return package || is_package_source(frame, name) ? Owner::package : Owner::user;
}

// nvcc turns kernel<<<...>>>() into a call of a host function with the kernel's name and line, which calls a stub
// that has the kernel's mangled name in its own.
bool is_kernel_of(const Frame& frame, const Frame& stub) {
  if (!contains(stub.function, "__device_stub_")) return false;
  const std::string name = short_name(frame.function);
  const std::string_view last = std::string_view(name).substr(name.rfind(':') + 1);
  const std::string stub_name = short_name(stub.function);
  if (last.empty()) return false;
  return contains(stub_name, std::to_string(last.size()).append(last)) ||
         stub_name.ends_with(std::string("_stub_").append(last)) ||
         stub_name.ends_with(std::string("_stub__").append(last));
}

// PyTorch's headers compile much of it into the binaries of C++ programs, so this goes by name.
bool is_torch_function(std::string_view function) {
  const Patterns scopes{"at::", "c10::", "torch::"};
  return contains_any(function, scopes) && starts_with_any(short_name(function), scopes);
}

bool is_runtime(const Frame& frame) {
  return starts_with_any(base_name(frame.module), {"libcudart", "libamdhip64"}) ||
         is_cuda_function(short_name(frame.function));
}

}  // namespace

std::vector<Owner> owners_of(const Stack& stack, bool runtime_api) {
  std::vector<Owner> owners;
  bool runtime_missing = runtime_api;
  for (const Frame& frame : stack) {
    Owner owner = frame.language == Language::python  ? python_owner(frame)
                  : frame.language == Language::julia ? julia_owner(frame)
                                                      : native_owner(frame);
    if (!owners.empty() && is_kernel_of(frame, stack[owners.size() - 1])) owner = Owner::system;
    // In a stripped program, the statically linked CUDA runtime has no names. It is then the first frame above the
    // driver.
    if (runtime_missing && owner == Owner::user && frame.function.empty() && !owners.empty()) {
      owner = Owner::system;
      runtime_missing = false;
    }
    runtime_missing = runtime_missing && owner == Owner::system && !is_runtime(frame);
    owners.push_back(owner);
  }
  return owners;
}

std::span<const Frame> library_frames(const Stack& stack) {
  const std::vector<Owner> owners = owners_of(stack, false);
  std::size_t count = 0;
  while (count < stack.size() && (owners[count] != Owner::user || stack[count].line == 0)) ++count;
  return std::span(stack).first(count);
}

std::optional<Framework> framework_of(const Frame& frame) {
  if (frame.language == Language::julia) return Framework::julia;
  const bool python = frame.language == Language::python;
  const std::string path = with_slashes(python ? frame.file : frame.module);
  const std::string_view package = package_path(path);
  const std::string_view binary = base_name(frame.module);
  const bool torch_operator = !python && !frame.function.empty() && frame.module.empty() && frame.address == 0;
  if (package.starts_with("torch/") || starts_with_any(binary, {"libtorch", "libc10"}) || torch_operator ||
      (!python && is_torch_function(frame.function)) || contains(frame.file, "/torchinductor_")) {
    return Framework::pytorch;
  }
  if (starts_with_any(package, {"cupy/", "cupyx/", "cupy_backends/"})) return Framework::cupy;
  if (starts_with_any(package, {"jax/", "jaxlib/", "jax_plugins/", "jax_cuda"})) return Framework::jax;
  if (starts_with_any(package, {"numba/", "numba_cuda/"})) return Framework::numba;
  if (binary == "julia" || binary.starts_with("libjulia") || contains(frame.module, "/compiled/v1.") ||
      starts_with_any(frame.function, {"jfptr_", "jlcapi_", "jlplt_"}) || contains(frame.module, "/julia/sys.so")) {
    return Framework::julia;
  }
  return std::nullopt;
}

bool in_backward(const Frame& frame) {
  const bool is_operator = frame.language == Language::native && frame.module.empty();
  return contains_any(frame.function, {"autograd::Engine::", "autograd::engine::", "autograd::AccumulateGrad"}) ||
         (is_operator && contains(frame.function, "Backward"));
}

bool is_mpi(const Frame& frame) {
  return starts_with_any(frame.function, {"MPI_", "PMPI_", "MPIR_", "MPID", "ompi_", "opal_"}) ||
         starts_with_any(base_name(frame.module), {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libopen-pal",
                                                   "mca_", "libmca_", "libucp.", "libuct", "libucc"});
}

bool is_nccl(const Frame& frame) {
  return starts_with_any(base_name(frame.module), {"libnccl", "librccl"}) ||
         starts_word_after(frame.function, "nccl") || starts_word_after(frame.function, "pnccl") ||
         frame.function.starts_with("nccl:");
}

}  // namespace memtoll::sites
