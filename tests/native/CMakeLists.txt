# Checks of the C++ core alone, for the machines and tools that cannot run Python. See ./run.
cmake_minimum_required(VERSION 3.22...4.1)
project(gramian_checks LANGUAGES CXX)

set(GRAMIAN_WERROR ON CACHE BOOL "Treat compiler warnings as errors")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python COMPONENTS Interpreter)  # only to fetch Eigen, if none is installed
include(../../cpp/cmake/eigen.cmake)
include(../../cpp/cmake/core.cmake)

add_executable(probe probe.cpp)
target_include_directories(probe PRIVATE ${core_dir})

set(check_sources check.cpp samples.cpp pool.cpp products.cpp projections.cpp solvers.cpp)
foreach(kernel IN LISTS GRAMIAN_KERNELS)
  gramian_add_core(${kernel})
  add_executable(check_${kernel} ${check_sources})
  target_link_libraries(check_${kernel} PRIVATE core_${kernel})
  # Only the core is under test, and the checks take longer to optimise than to run.
  target_compile_options(check_${kernel} PRIVATE -O1)
  set_target_properties(check_${kernel} PROPERTIES UNITY_BUILD ON)  # parses Eigen once
endforeach()
