# Each layer is a library that may use only the layers that it names here, and those below them.
# scripts/check-layers reads these lines, and fails on an include that runs upward.
function(memtoll_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" FOLDER USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${layer_FOLDER}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/cli/main.cpp$")
  # Commands register themselves, so the linker would drop them from an archive.
  if(name STREQUAL "cli")
    add_library(memtoll_${name} OBJECT ${sources})
  else()
    add_library(memtoll_${name} STATIC ${sources})
  endif()
  set_target_properties(memtoll_${name} PROPERTIES OPTIMIZE_DEPENDENCIES ON)  # So that layers compile side by side.
  list(TRANSFORM layer_USES PREPEND memtoll_)
  target_link_libraries(memtoll_${name} PUBLIC ${layer_USES})
  memtoll_compile_as_one_unit(memtoll_${name})
endfunction()

memtoll_layer(base FOLDER analyzer/base)
memtoll_layer(findings FOLDER analyzer/findings USES base)
memtoll_layer(trace FOLDER analyzer/trace USES base)
memtoll_layer(model FOLDER analyzer/model USES findings trace)
memtoll_layer(reports FOLDER reports USES model)
memtoll_layer(pipeline FOLDER analyzer/pipeline USES reports)
memtoll_layer(output FOLDER analyzer/output USES pipeline)
memtoll_layer(record FOLDER analyzer/record USES pipeline)
memtoll_layer(cli FOLDER analyzer/cli USES output record)

target_include_directories(memtoll_base PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(memtoll_base PUBLIC memtoll_common nlohmann_json::nlohmann_json)
if(MEMTOLL_SELF_CONTAINED)
  get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(memtoll_base SYSTEM PUBLIC ${fmt_headers})
else()
  target_link_libraries(memtoll_base PUBLIC fmt::fmt)
endif()
# Each rule, and the file that embeds their pages, is compiled alone, so that an edit to one is quick to test.
# fmt_library.cpp turns on {fmt}'s header-only mode, which must not reach its neighbours.
file(GLOB rules "${PROJECT_SOURCE_DIR}/reports/rules/*.cpp")
set_source_files_properties(${rules} "${PROJECT_SOURCE_DIR}/reports/common/explanation.cpp" base/fmt_library.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# A folder that needs a library of its own, or embeds files, says so in its own part.cmake.
file(GLOB_RECURSE parts CONFIGURE_DEPENDS part.cmake "${PROJECT_SOURCE_DIR}/reports/part.cmake")
foreach(part IN LISTS parts)
  include("${part}")
endforeach()

add_executable(memtoll cli/main.cpp)
target_link_libraries(memtoll PRIVATE memtoll_cli CLI11::CLI11)
if(MEMTOLL_SELF_CONTAINED)
  target_link_options(memtoll PRIVATE -static-libstdc++ -static-libgcc)
endif()

# Reading and replaying take nearly all of the analyzer's time. The rest gains little from more optimisation than this,
# and compiles a third sooner.
foreach(target memtoll_findings memtoll_reports memtoll_pipeline memtoll_output memtoll_record memtoll_cli memtoll)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
