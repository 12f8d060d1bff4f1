cmake_minimum_required(VERSION 4.4)
project(outcall VERSION 0.1.0 LANGUAGES CXX)

option(OUTCALL_TESTS "Build the unit tests" OFF)
option(OUTCALL_BENCHMARKS "Build the benchmarks" OFF)
option(OUTCALL_FUZZ "Build the libFuzzer targets, which needs Clang" OFF)
set(OUTCALL_SANITIZE "" CACHE STRING "The sanitizers to build with, as -fsanitize lists them")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/modules.cmake)
include(cmake/embed.cmake)

# Each folder may use only those before it.
foreach(folder core cel policy wire io)
  add_subdirectory(src/${folder})
endforeach()
if(OUTCALL_SANITIZE MATCHES undefined AND NOT OUTCALL_FUZZ)
  # These checks on each use of a pointer nearly double GCC's time. The parsers above keep them,
  # and ASan still reports an access through a null pointer.
  add_compile_options(-fno-sanitize=alignment,null,pointer-overflow)
endif()
foreach(folder edge control daemon cli shim)
  add_subdirectory(src/${folder})
endforeach()

if(NOT OUTCALL_SANITIZE)
  add_subdirectory(packaging)
endif()
if(OUTCALL_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(OUTCALL_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(OUTCALL_BENCHMARKS)
  add_subdirectory(bench)
endif()
