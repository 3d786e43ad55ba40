#include <gtest/gtest.h>

#include "analyzer/base/function_names.hpp"
#include "analyzer/model/sites/locate.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

const std::string kPackages = "/venv/lib/python3.12/site-packages/";
const std::string kTorch = kPackages + "torch/lib/libtorch_cpu.so";

Frame native(const std::string& module, const std::string& function = "", std::uint64_t address = 0x10) {
  return {.function = function, .module = module, .address = address};
}

Frame source(const std::string& function, const std::string& file, std::uint32_t line) {
  return {.function = function, .file = file, .line = line, .module = "/home/me/app", .address = 0x20};
}

Frame python(const std::string& function, const std::string& file, std::uint32_t line) {
  return {.language = Language::python, .function = function, .file = file, .line = line};
}

class Sites : public testing::Test {
 protected:
  // The frames of the agent, CUPTI and the driver go beneath those given.
  Location at(const Stack& frames, const char* api = "cudaMemcpyAsync") {
    Stack stack{native("/opt/memtoll/libmemtoll.so"), native("/opt/c/libcupti.so.13"), native("/opt/c/libcuda.so.1")};
    stack.insert(stack.end(), frames.begin(), frames.end());
    return locate(trace, trace.add(stack), trace.intern(api));
  }

  static std::string where(const Location& location) {
    return location.site.file + ":" + std::to_string(location.site.line) + " " + location.site.via;
  }

  static std::string shown(const Location& location) {
    std::string names;
    for (const Frame& frame : location.site.stack) names += frame.function + " ";
    return names;
  }

  static bool notes(const Location& location, std::string_view words) { return contains(location.site.note, words); }

  Trace trace;
};

TEST_F(Sites, ALaunchOfALightRecordingCameThroughTheRuntimeIfTheProgramUsesIt) {
  const Stack stripped{native("/home/me/app", "", 0x500), native("/home/me/app", "", 0x90)};
  trace.light.emplace();
  EXPECT_EQ(at(stripped, "cuLaunchKernel").framework, Framework::driver);
  trace.intern("cudaMalloc");
  const Location launch = at(stripped, "cuLaunchKernel");
  EXPECT_EQ(launch.framework, Framework::runtime);
  EXPECT_EQ(launch.site.module, "/home/me/app+0x90");
}

TEST_F(Sites, PyTorchGivesTheUsersLineAndTheOperationWritten) {
  const Location location =
      at({native(kTorch, "at::_ops::copy_::call(at::Tensor&, at::Tensor const&, bool)"),
          native(kTorch, "at::_ops::to_dtype_layout::call(at::Tensor const&)"),
          native(kTorch, "torch::autograd::THPVariable_cpu(_object*, _object*, _object*)"),
          native("/usr/bin/python3.12", "_PyEval_EvalFrameDefault"), python("forward", "/home/me/model.py", 7),
          python("_call_impl", kPackages + "torch/nn/modules/module.py", 1),
          python("_wrapped_call_impl", kPackages + "torch/nn/modules/module.py", 2),
          python("<module>", "/home/me/train.py", 30), python("_run_code", "<frozen runpy>", 88)});
  EXPECT_EQ(where(location), "/home/me/model.py:7 cpu");
  EXPECT_EQ(shown(location), "forward <module> ");
  EXPECT_EQ(location.framework, Framework::pytorch);
  EXPECT_EQ(location.site.note, "");
}

TEST_F(Sites, HipAndItsLibrariesAreNotTheUsersCode) {
  const Location location =
      at({native("/sdk/libhsa-runtime64.so.1", "rocr::Wait()"), native("/sdk/libamdhip64.so.6", "ihipMemcpy()"),
          source("hipMemcpy", "/build/api.cpp", 5), source("copy<float>()", "/sdk/include/hip/hip_runtime_api.h", 9),
          native("/sdk/librocblas.so.4", "rocblas_set_vector"), native("/home/me/app", "main")},
         "hipMemcpy");
  EXPECT_EQ(location.site.function, "main");
  EXPECT_EQ(location.site.via, "rocblas_set_vector");
}

TEST_F(Sites, AnOperatorLosesItsOverload) {
  for (const auto& [symbol, written] : {std::pair{"add__Tensor", "add_"},
                                        {"to_dtype_layout", "to"},
                                        {"copy_", "copy_"},
                                        {"sum_dim_IntList", "sum"},
                                        {"_to_copy", "_to_copy"},
                                        {"index_select", "index_select"}}) {
    const Frame call = native(kTorch, std::string("at::_ops::") + symbol + "::call()");
    EXPECT_EQ(at({call, python("f", "/a.py", 1)}).site.via, written);
  }
}

TEST_F(Sites, APackageRunAsTheProgramGivesItsOwnLine) {
  const Location location = at({python("synchronize", kPackages + "torch/cuda/__init__.py", 9),
                                python("load", kPackages + "vllm/loader.py", 40),
                                python("main", kPackages + "vllm/cli.py", 3), python("<module>", "/venv/bin/vllm", 8)});
  EXPECT_EQ(where(location), kPackages + "vllm/loader.py:40 synchronize");
  EXPECT_TRUE(notes(location, "installed package"));
}

TEST_F(Sites, ThePackageLineBeneathTheUsersIsKept) {
  const Location location =
      at({python("_prepare_input", kPackages + "transformers/trainer.py", 3012),
          python("train", kPackages + "transformers/trainer.py", 20), python("main", "/a.py", 5)});
  EXPECT_EQ(where(location), "/a.py:5 train");
  EXPECT_EQ(shown(location), "_prepare_input main ");
}

TEST_F(Sites, APythonLineCallsNoCythonOrCppSymbol) {
  const std::string cupy = kPackages + "cupy/_core/core.cpython-312-x86_64-linux-gnu.so";
  for (const auto& [symbol, written] :
       {std::pair{"__pyx_pw_4cupy_5_core_4core_13_ndarray_base_161get(_object*, _object*)", "get"},
        {"__pyx_pw_4cupy_5_core_4core_7copy_to_2d", "copy_to_2d"},
        {"__pyx_pw_4cupy_5_core_4core_13_ndarray_base_99__setitem__", ""},
        {"__pyx_f_4cupy_4cuda_6memory_alloc", ""},
        {"__pyx_pw_99999999999999999999999_", ""},
        {"pybind11::cpp_function::dispatcher(_object*, _object*)", ""}}) {
    EXPECT_EQ(at({native(cupy, symbol), python("f", "/a.py", 1)}).site.via, written);
  }
}

TEST_F(Sites, AWrapperIsNotTheOperation) {
  const std::string jax = kPackages + "jax/_src/api.py";
  const Location location = at({python("device_put", jax, 1), python("cache_miss", jax, 2),
                                python("reraise_with_filtered_traceback", jax, 3), python("f", "/a.py", 4)});
  EXPECT_EQ(where(location), "/a.py:4 device_put");
}

TEST_F(Sites, EachFrameworkIsKnownByItsPackage) {
  for (const auto& [package, framework] : {std::pair{"cupy/", Framework::cupy},
                                           {"jax/_src/", Framework::jax},
                                           {"numba_cuda/numba/", Framework::numba},
                                           {"other/", Framework::runtime}}) {
    EXPECT_EQ(at({python("put", kPackages + package + "x.py", 1), python("f", "/a.py", 2)}).framework, framework);
  }
}

TEST_F(Sites, TheUsersFoldersMayHaveTheNamesOfLibraries) {
  for (const char* file : {"/home/me/torch/train.py", "/home/me/bin/train.py", "<string>", "/tmp/ipykernel_1/2.py"}) {
    EXPECT_EQ(at({python("<module>", file, 1), python("run", "/outer.py", 2)}).site.file, file);
  }
}

TEST_F(Sites, AnExtensionWithLinesComesBeforePythonAndOneWithoutAfter) {
  const Frame runtime = native("/home/me/ext.so", "cudaMemcpyAsync");
  const Frame dispatch = native(kTorch, "c10::Dispatcher::call()");
  const Frame caller = python("f", "/a.py", 2);
  const Location own = at({runtime, source("at::Tensor upload<float>(at::Tensor)", "/ext.cu", 9), dispatch, caller});
  EXPECT_EQ(where(own), "/ext.cu:9 ");
  EXPECT_EQ(own.framework, Framework::runtime);
  EXPECT_EQ(where(at({runtime, native("/home/me/ext.so", "upload(int)"), caller})), "/a.py:2 upload");
}

TEST_F(Sites, MpiAndNcclAreNamed) {
  const Frame main = source("main", "/ring.c", 12);
  const Location mpi =
      at({native("/sw/libuct_cuda.so"), native("/sw/libmpi.so.40", "PMPI_Send"), main}, "cuMemcpyAsync");
  EXPECT_EQ(where(mpi), "/ring.c:12 MPI_Send");
  EXPECT_TRUE(mpi.through_mpi && !mpi.through_nccl);
  EXPECT_EQ(mpi.framework, Framework::driver);
  const Location nccl = at({native("/sw/libnccl.so.2", "pncclAllReduce"), main});
  EXPECT_EQ(where(nccl), "/ring.c:12 ncclAllReduce");
  EXPECT_TRUE(nccl.through_nccl && !nccl.through_mpi);
}

TEST_F(Sites, TheAutogradThreadGivesItsNode) {
  const Location location = at({native(kTorch, "at::native::copy_impl()"), native(kTorch, "at::_ops::copy_::call()"),
                                native(kTorch, "torch::autograd::generated::ToCopyBackward0::apply()"),
                                native(kTorch, "torch::autograd::Engine::thread_main()")});
  EXPECT_EQ(location.site.via, "ToCopyBackward0");
  EXPECT_TRUE(notes(location, "backward()"));
}

TEST_F(Sites, ACaptureWithoutJuliasNamesSaysSo) {
  trace.facts.set(fact::executable, "/opt/julia-1.11/bin/julia");
  const Location location = at({native("", "", 0x7f001234)}, "cuMemcpyHtoDAsync");
  EXPECT_EQ(location.framework, Framework::julia);
  EXPECT_EQ(location.site.function, "cuMemcpyHtoDAsync");
  EXPECT_TRUE(notes(location, "no names for Julia"));
}

TEST_F(Sites, JuliasLibrariesAreToldFromTheUsersCode) {
  const auto julia = [](const char* function, const char* file) { return Frame{Language::julia, function, file, 5}; };
  const auto site_from = [&](const char* file) {
    return at({julia("copyto!", "/depot/packages/CUDACore/x7Yz1/src/array.jl"), julia("Array", "boot.jl"),
               julia("#step#12", file), julia("main", "/work/main.jl")},
              "cuMemcpyDtoHAsync")
        .site;
  };
  for (const char* own : {"/home/u/.julia/dev/Model/src/Model.jl", "/work/packages/Model/src/step.jl", "REPL[3]"}) {
    EXPECT_EQ(site_from(own).file, own);
    EXPECT_EQ(site_from(own).function, "step");
    EXPECT_EQ(site_from(own).via, "Array");
  }
  for (const char* plumbing : {"reduce.jl", "/build/usr/share/julia/stdlib/v1.12/LinearAlgebra/src/generic.jl",
                               "/home/u/.julia/packages/GPUArrays/u6tui/src/host/indexing.jl"}) {
    EXPECT_EQ(site_from(plumbing).file, "/work/main.jl");
    EXPECT_FALSE(site_from(plumbing).library);
  }
  const LibraryLine library =
      site_from("/home/u/.julia/packages/Flux/9PibT/src/train.jl").library.value_or(LibraryLine{});
  EXPECT_EQ(library.package, "Flux");
  EXPECT_EQ(library.function, "step");
}

TEST_F(Sites, AStrippedProgramsRuntimeIsNotItsSite) {
  const Stack stack{native("/app", "", 0x100), native("/app", "", 0x200)};
  EXPECT_EQ(at(stack).site.module, "/app+0x200");
  EXPECT_EQ(at(stack, "cuMemcpyHtoD").site.module, "/app+0x100");
}

TEST_F(Sites, AKernelsHostFunctionIsKnownByItsName) {
  trace.intern(Shape{.name = trace.intern("saxpy(double*, int)")});
  const Stack stack{native("/app", "cudaLaunchKernel"), native("/app", "saxpy(double*, int)"), native("/app", "main")};
  EXPECT_EQ(at(stack, "cudaLaunchKernel").site.function, "main");
}

TEST_F(Sites, WithNoStackTheApiIsTheSite) {
  trace.format = Format::nsys;
  trace.intern(Shape{.name = trace.intern("void at::native::reduce_kernel<512>()")});
  const Location copy = locate(trace, 0, trace.intern("cudaMemcpy"));
  EXPECT_EQ(copy.site.function, "cudaMemcpy");
  EXPECT_EQ(copy.framework, Framework::pytorch);
  EXPECT_TRUE(notes(copy, "no stacks"));
  EXPECT_NE(site_key(copy.site), site_key(locate(trace, 0, trace.intern("cudaFree")).site));
}

TEST_F(Sites, ALineIsOnePlaceWhoeverCallsIt) {
  const std::string key = site_key(at({python("f", "/a.py", 2), python("g", "/a.py", 8)}).site);
  EXPECT_EQ(key, site_key(at({python("f", "/a.py", 2), python("h", "/a.py", 9)}).site));
  EXPECT_NE(key, site_key(at({python("f", "/a.py", 3)}).site));
}

TEST(ShortName, KeepsWhatAReaderNeeds) {
  for (const auto& [full, brief] : {std::pair{"std::vector<int, A<int> > io::load<float>(int) const &", "io::load"},
                                    {"(anonymous namespace)::Pool::get[abi:cxx11]() [clone .cold]", "Pool::get"},
                                    {"run(int)::{lambda(int)#2}::operator()(int) const", "run::lambda"},
                                    {"bool a::operator< <int>(B)", "a::operator<"},
                                    {"Matrix::operator[](int)", "Matrix::operator[]"},
                                    {"Pool::operator new(unsigned long)", "Pool::operator new"},
                                    {"((<", "((<"},
                                    {"", ""}}) {
    EXPECT_EQ(short_name(full), brief);
  }
}

}  // namespace
}  // namespace memtoll
