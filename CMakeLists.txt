cmake_minimum_required(VERSION 3.22...4.1)
project(gramian LANGUAGES CXX)

option(GRAMIAN_WERROR "Treat compiler warnings as errors" OFF)
option(GRAMIAN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
if(APPLE AND ZIG_TARGET) # Zig cannot link a bundle, and Python loads a shared library as well
  set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -shared)
endif()

if(CMAKE_CROSSCOMPILING) # the target's interpreter cannot run here
  set(PYBIND11_USE_CROSSCOMPILING ON)
  find_package(Python 3.14 REQUIRED COMPONENTS Development.Module)
else()
  find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
find_package(pybind11 CONFIG REQUIRED)
include(cpp/cmake/eigen.cmake)
include(cpp/cmake/core.cmake)

# Eigen built with different flags cannot share a binary, so each kernel is a module of its own.
foreach(kernel IN LISTS GRAMIAN_KERNELS)
  gramian_add_core(${kernel})
  string(REPLACE avx2vnni avx2 bindings bindings_${kernel}) # those two share theirs
  if(NOT TARGET ${bindings})
    add_library(${bindings} OBJECT cpp/bindings/module.cpp)
    set_target_properties(${bindings} PROPERTIES
      POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
    target_link_libraries(${bindings} PRIVATE core_${kernel} pybind11::module)
    target_compile_definitions(${bindings} PRIVATE GRAMIAN_VERSION="${SKBUILD_PROJECT_VERSION_FULL}")
  endif()
  pybind11_add_module(_gramian_${kernel} cpp/bindings/entry.cpp $<TARGET_OBJECTS:${bindings}>)
  target_link_libraries(_gramian_${kernel} PRIVATE core_${kernel})
  target_compile_definitions(_gramian_${kernel} PRIVATE GRAMIAN_MODULE=_gramian_${kernel})
  install(TARGETS _gramian_${kernel} DESTINATION gramian/_native)
endforeach()

pybind11_add_module(_cpu cpp/bindings/cpu_module.cpp)
target_include_directories(_cpu PRIVATE cpp)
target_compile_options(_cpu PRIVATE ${flags_portable})
install(TARGETS _cpu DESTINATION gramian/_native)
