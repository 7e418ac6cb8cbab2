# A CMake toolchain: Clang and libc++ from the Python package `ziglang`. It builds gramian on
# Windows, with no Visual Studio, and for any ZIG_TARGET on any system.
# Python_EXECUTABLE must be able to import ziglang.
set(ZIG_TARGET x86_64-windows-gnu CACHE STRING "The target, as Zig names it")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES Python_EXECUTABLE ZIG_TARGET)

execute_process(
  COMMAND "${Python_EXECUTABLE}" -X utf8 -c "import ziglang; print(ziglang.__path__[0], end='')"
  OUTPUT_VARIABLE zig_directory ENCODING UTF-8 COMMAND_ERROR_IS_FATAL ANY)
cmake_path(SET zig "${zig_directory}/zig")
if(CMAKE_HOST_WIN32)
  string(APPEND zig .exe)
endif()

# Zig spends minutes building libc++ for each optimization mode, so CMake's probes use the same.
set(CMAKE_CXX_COMPILER "${zig}" c++ -target ${ZIG_TARGET} -O3 -s)
set(CMAKE_STRIP "" CACHE FILEPATH "Zig strips as it links")
set(CMAKE_RC_COMPILER "${zig}") # required by CMake on Windows, and never run
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
