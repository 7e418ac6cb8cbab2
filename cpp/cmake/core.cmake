# The kernels of this architecture, and gramian_add_core(kernel), which builds core_<kernel>.
# cpp/runtime/cpu.hpp probes for what each kernel's flags allow.
# The flags name a whole instruction set, so that an -march in CXXFLAGS changes no kernel.

# The compiler is asked for its target, which on a Mac need not be the system's processor.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" GRAMIAN_TARGETS_X86)
check_cxx_symbol_exists(__aarch64__ "" GRAMIAN_TARGETS_ARM)
if(APPLE AND NOT GRAMIAN_TARGETS_X86 AND NOT GRAMIAN_TARGETS_ARM)
  message(FATAL_ERROR "gramian builds for one architecture at a time, not a universal binary.")
endif()

if(ZIG_TARGET) # Zig has its own names for instruction sets
  set(march_x86 -march=x86_64)
  set(march_arm -march=generic)
  set(march_dotprod -march=generic+v8_2a+dotprod)
else()
  set(march_x86 -march=x86-64)
  set(march_arm -march=armv8-a)
  set(march_dotprod -march=armv8.2-a+dotprod)
endif()

if(GRAMIAN_TARGETS_X86)
  set(all_kernels portable avx2 avx512)
  set(flags_portable ${march_x86} -mno-avx)
  set(flags_avx2 ${march_x86} -mavx2 -mfma -mf16c -mno-avx512f)
  set(flags_avx512 ${march_x86} -mavx2 -mfma -mf16c
    -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512vnni)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    list(APPEND flags_avx512 -include "${CMAKE_CURRENT_LIST_DIR}/gcc12_intrinsics.hpp")
  endif()
elseif(GRAMIAN_TARGETS_ARM)
  set(all_kernels portable neon)
  set(flags_portable ${march_arm})
  set(flags_neon ${march_dotprod})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Its early scheduler hoists all of a tile's loads, which pushes sums out of the registers.
    list(APPEND flags_portable -fno-schedule-insns)
    list(APPEND flags_neon -fno-schedule-insns)
  endif()
else()
  set(all_kernels portable)
endif()
set(GRAMIAN_KERNELS "${all_kernels}" CACHE STRING "The kernels to build")

# A CPU with AVX-VNNI is offered avx2vnni before avx2, so the two are built together. That costs
# little: the flag changes only the integer products, and the rest is avx2's own object code.
set(flags_avx2vnni ${flags_avx2} -mavxvnni)
set(integer_products /kernels/integer/)
list(TRANSFORM GRAMIAN_KERNELS REPLACE "^avx2$" "avx2;avx2vnni")

find_package(Threads REQUIRED)
get_filename_component(core_dir "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${core_dir}/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/bindings/[^/]*$")

function(gramian_add_core kernel)
  set(core core_${kernel})
  if(kernel STREQUAL avx2vnni)
    list(FILTER core_sources INCLUDE REGEX ${integer_products})
  endif()
  add_library(${core} OBJECT ${core_sources})
  set_target_properties(${core} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${core} PUBLIC ${core_dir})
  target_link_libraries(${core} PUBLIC Eigen3::Eigen Threads::Threads)
  # Eigen's temporaries go on the stack up to this size. runtime/stack.cpp allows for them.
  target_compile_definitions(${core} PUBLIC EIGEN_STACK_ALLOCATION_LIMIT=32768)
  target_compile_options(${core} PUBLIC ${flags_${kernel}}
    -ffp-contract=off    # only the kernels fuse, so exact checks and two-sums stay exact
    -fno-math-errno -fno-trapping-math
    -fno-strict-aliasing # packed words are written as bytes and moved as floats
    -Wall -Wextra -Wno-ignored-attributes
    $<$<BOOL:${GRAMIAN_WERROR}>:-Werror>)
  if(kernel STREQUAL avx2vnni)
    target_sources(${core} INTERFACE
      $<FILTER:$<TARGET_OBJECTS:core_avx2>,EXCLUDE,${integer_products}>)
  endif()
  if(GRAMIAN_SANITIZE)
    target_compile_options(${core} PUBLIC
      -fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1 -UNDEBUG
      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)  # false alarms in Eigen at -O1
    target_link_options(${core} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()
