if(MEMTOLL_GTEST_SOURCE)  # The release's toolchain cannot link the system's build of it.
  set(INSTALL_GTEST OFF CACHE BOOL "" FORCE)
  add_subdirectory("${MEMTOLL_GTEST_SOURCE}" googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(memtoll_unit_tests ${unit_sources} "${PROJECT_SOURCE_DIR}/agent/light/step_length.cpp")
target_include_directories(memtoll_unit_tests PRIVATE "${PROJECT_SOURCE_DIR}/agent")
memtoll_compile_as_one_unit(memtoll_unit_tests)
target_link_libraries(memtoll_unit_tests PRIVATE memtoll_output memtoll_pipeline GTest::gtest_main)
gtest_discover_tests(memtoll_unit_tests DISCOVERY_MODE PRE_TEST)

# Helper programs and fakes live in <build>/testing, away from what users run.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/testing")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/testing")
if(MEMTOLL_SANITIZE)  # Apart, so that the sanitizers see it without a build of the whole analyzer.
  add_executable(stage_tests unit/pipeline_stage_test.cpp)
  target_include_directories(stage_tests PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(stage_tests PRIVATE GTest::gtest_main)
endif()
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  get_filename_component(folder "${folder}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
add_subdirectory("${PROJECT_SOURCE_DIR}/bench/overhead" overhead)
add_subdirectory("${PROJECT_SOURCE_DIR}/bench/analyzer" analyzer)

# Each pytest file is one CTest test.
find_program(PYTEST_PROGRAM NAMES pytest-3 pytest REQUIRED)
file(GLOB_RECURSE suites CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
foreach(suite IN LISTS suites)
  add_test(NAME "${suite}" COMMAND "${PYTEST_PROGRAM}" "tests/${suite}" WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties("${suite}" PROPERTIES ENVIRONMENT "MEMTOLL_BUILD=${PROJECT_BINARY_DIR}" TIMEOUT 1200
                       SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()
