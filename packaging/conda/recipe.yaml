# For rattler-build. scripts/package-conda runs it.
context:
  version: "0.1.0"
  sqlite: https://www.sqlite.org/2023/sqlite-autoconf-3440200.tar.gz

package:
  name: memtoll
  version: ${{ version }}

source:
  - path: ../..
  # The agent needs a SQLite of its own, and conda-forge has no static one.
  - url: ${{ env.get("MEMTOLL_SQLITE_URL", default=sqlite) }}
    sha256: 1c6719a148bc41cf0f2bbbe3926d7ce3f5ca09d878f1246fcc20767b175bb407
    target_directory: sqlite

build:
  number: 0
  skip: not linux
  script:
    env:
      CCACHE_DIR: ${{ env.get("CCACHE_DIR", default=".ccache") }}
      JOBS: ${{ env.get("CMAKE_BUILD_PARALLEL_LEVEL", default="") }}
      MEMTOLL_UPLOT: ${{ env.get("MEMTOLL_UPLOT", default="") }}
    content:
      # {fmt} and the C++ library are linked in, to fit any environment. The empty archive makes elfutils shared.
      - >-
        cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$PREFIX"
        -DMEMTOLL_REQUIRE_AGENT=ON -DMEMTOLL_HTML=ON -DMEMTOLL_SQLITE_SOURCE="$SRC_DIR/sqlite"
        -DCUDAToolkit_ROOT="$PREFIX" -DLIBDW_ARCHIVE=
      - cmake --build build --parallel "${JOBS:-$CPU_COUNT}"
      - cmake --install build --strip

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
  host:
    - cli11
    - elfutils
    - fmt <11
    - nlohmann_json
    - zlib
    - zstd
    # For their headers alone.
    - cuda-version 13.*
    - cuda-crt-dev_${{ target_platform }}
    - cuda-cudart-dev_${{ target_platform }}
    - cuda-cupti-dev
    - cuda-nvtx-dev
  ignore_run_exports:
    by_name: [cuda-cudart, cuda-cupti, cuda-nvtx, cuda-version, fmt, libgcc, libstdcxx, libzlib]

tests:
  - package_contents:
      bin: [memtoll]
      include: [memtoll/control.h]
      files: [lib/libmemtoll.so, share/man/man1/memtoll.1]
  - script:
      - memtoll --version | grep -F ${{ version }}
      - memtoll report "$PREFIX/share/memtoll/examples/slow-load.sqlite" | grep pageable-copy

about:
  summary: Finds the memory copies and page faults that make a CUDA program wait
  license: Apache-2.0 AND MIT AND BSD-3-Clause AND Zlib AND blessing
  license_file: [LICENSE, NOTICE]
