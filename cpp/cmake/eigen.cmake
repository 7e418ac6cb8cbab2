# Provides Eigen3::Eigen: an installed Eigen, or else conda-forge's, fetched with py-rattler.
# The tiles use Eigen::internal, which any release may change, so the version is pinned.
set(eigen_version 5.0.1)
find_package(Eigen3 ${eigen_version} EXACT QUIET NO_MODULE)

if(NOT Eigen3_FOUND)
  set(eigen_prefix "${CMAKE_BINARY_DIR}/eigen")
  message(STATUS "No installed Eigen ${eigen_version}: fetching it from conda-forge")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_LIST_DIR}/fetch_eigen.py" "${eigen_prefix}"
    ERROR_VARIABLE fetch_error)
  find_package(Eigen3 ${eigen_version} EXACT QUIET NO_MODULE
    PATHS "${eigen_prefix}" NO_DEFAULT_PATH)
endif()

if(NOT Eigen3_FOUND)
  message(FATAL_ERROR
    "gramian needs Eigen ${eigen_version}, which is not installed and could not be fetched. "
    "Either build inside `conda env create -f environment.yml`, or install that Eigen and set "
    "CMAKE_PREFIX_PATH to its prefix.\nOutput of fetch_eigen.py:\n${fetch_error}")
endif()
