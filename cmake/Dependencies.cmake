# Finds every library, and makes targets of those that the agent and the analyzer share.
include(CheckCXXSourceCompiles)
include(Needs)
set(advice "")

set(compiler_fits TRUE)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  set(compiler_fits FALSE)
  list(APPEND advice "${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}. Name the newer one in CXX.")
endif()
memtoll_need(compiler_fits "a compiler for C++20" g++-12 gcc-toolset-12 gxx)

find_package(Threads REQUIRED)
find_package(fmt QUIET)
find_package(CLI11 QUIET)
find_package(nlohmann_json QUIET)
find_path(LIBDW_INCLUDE_DIR elfutils/libdw.h)
find_path(ZLIB_INCLUDE_DIR zlib.h)
find_path(ZSTD_INCLUDE_DIR zstd.h)
memtoll_need(fmt_FOUND "{fmt}" libfmt-dev fmt-devel "'fmt<11'")
memtoll_need(CLI11_FOUND "CLI11" libcli11-dev cli11-devel cli11)
memtoll_need(nlohmann_json_FOUND "nlohmann/json" nlohmann-json3-dev json-devel nlohmann_json)
memtoll_need(LIBDW_INCLUDE_DIR "elfutils" libdw-dev elfutils-devel elfutils)
memtoll_need(ZLIB_INCLUDE_DIR "zlib" zlib1g-dev zlib-devel zlib)
memtoll_need(ZSTD_INCLUDE_DIR "Zstandard" libzstd-dev libzstd-devel zstd)

if(NOT MEMTOLL_SANITIZE AND NOT HAS_STATIC_LIBSTDCXX)
  unset(HAS_STATIC_LIBSTDCXX CACHE)  # It may have been installed since the last try.
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-libstdc++)
  check_cxx_source_compiles("int main() { delete new int; }" HAS_STATIC_LIBSTDCXX)
  unset(CMAKE_REQUIRED_LINK_OPTIONS)
  if(compiler_fits)
    memtoll_need(HAS_STATIC_LIBSTDCXX "the static C++ library" "" libstdc++-static gxx)
  endif()
endif()

# The agent must not share the watched program's SQLite, so it is always linked in.
add_library(memtoll_sqlite INTERFACE)
if(MEMTOLL_SQLITE_SOURCE)
  if(NOT EXISTS "${MEMTOLL_SQLITE_SOURCE}/sqlite3.c" OR NOT EXISTS "${MEMTOLL_SQLITE_SOURCE}/sqlite3.h")
    message(FATAL_ERROR "MEMTOLL_SQLITE_SOURCE is ${MEMTOLL_SQLITE_SOURCE}, which does not hold sqlite3.c and sqlite3.h.")
  endif()
  add_library(memtoll_sqlite_source STATIC "${MEMTOLL_SQLITE_SOURCE}/sqlite3.c")
  target_compile_options(memtoll_sqlite_source PRIVATE -w)
  target_compile_definitions(memtoll_sqlite_source PRIVATE HAVE_FDATASYNC HAVE_USLEEP SQLITE_ENABLE_MATH_FUNCTIONS)
  set(SQLITE_INCLUDE_DIR "${MEMTOLL_SQLITE_SOURCE}")
  set(SQLITE_ARCHIVE memtoll_sqlite_source)
else()
  find_path(SQLITE_INCLUDE_DIR sqlite3.h)
  find_library(SQLITE_ARCHIVE libsqlite3.a)
  if(NOT SQLITE_INCLUDE_DIR OR NOT SQLITE_ARCHIVE)
    memtoll_need(FALSE "a static SQLite" libsqlite3-dev "" "")
    string(CONCAT line "Where no package has libsqlite3.a, unpack the amalgamation from https://sqlite.org/download.html "
                       "and set the environment variable MEMTOLL_SQLITE_SOURCE to its folder.")
    list(APPEND advice "${line}")
  endif()
endif()
target_include_directories(memtoll_sqlite SYSTEM INTERFACE "${SQLITE_INCLUDE_DIR}")
target_link_libraries(memtoll_sqlite INTERFACE "${SQLITE_ARCHIVE}" Threads::Threads ${CMAKE_DL_LIBS} m)

# Only headers are needed, and those of any processor do: the agent finds CUPTI when it runs.
set(cuda_roots ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} "${PROJECT_SOURCE_DIR}/.deps/cuda"
               $ENV{CONDA_PREFIX} /usr/local/cuda /opt/cuda)
set(cuda_search HINTS ${cuda_roots} NO_CMAKE_FIND_ROOT_PATH
                PATH_SUFFIXES include extras/CUPTI/include targets/x86_64-linux/include targets/sbsa-linux/include)
find_path(CUDA_INCLUDE_DIR cuda.h ${cuda_search})
find_path(CUPTI_INCLUDE_DIR cupti.h ${cuda_search})
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h ${cuda_search})
if(CUDA_INCLUDE_DIR AND CUPTI_INCLUDE_DIR AND NVTX_INCLUDE_DIR)
  add_library(memtoll_cuda_headers INTERFACE)
  target_include_directories(memtoll_cuda_headers SYSTEM
                             INTERFACE "${CUDA_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}" "${NVTX_INCLUDE_DIR}")
elseif(MEMTOLL_REQUIRE_AGENT)
  memtoll_need(FALSE "the headers of CUDA, CUPTI and NVTX" "" "" "cuda-cudart-dev;cuda-crt;cuda-cupti-dev;cuda-nvtx-dev")
  string(CONCAT line "Without CUDA's headers there is no agent, and memtoll could not record. If the CUDA toolkit is "
                     "installed, set CUDA_HOME to its folder. In a checkout, scripts/setup fetches them.")
  list(APPEND advice "${line}")
else()
  message(WARNING "The headers of CUDA, CUPTI and NVTX were not all found: building the analyzer alone, without "
                  "the agent. It reads captures but cannot record. Run scripts/setup, or set CUDAToolkit_ROOT.")
endif()

memtoll_need_all(${advice})
