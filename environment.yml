name: gramian
channels:
  - conda-forge
dependencies:
  - python>=3.14
  - cxx-compiler
  - cmake
  - ninja
  - eigen=5.0.1
  - pybind11>=3.1
  - scikit-build-core>=1.2.1
  - narwhals>=2.31
  - numpy>=2.5.5
  - threadpoolctl>=3.8
  - pytest
  - pip
