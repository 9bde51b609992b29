# Defines lt's targets over the headers in lt_INCLUDE_DIR. The source tree and the installed package both use this
# file, so dependencies and optional components are always looked up on the machine that builds the user's program.

function(lt_interface name)
  add_library(lt::${name} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(lt::${name} INTERFACE ${ARGN})
endfunction()

find_package(xtensor REQUIRED GLOBAL)
find_package(xtensor-blas REQUIRED GLOBAL)
find_package(xsimd REQUIRED GLOBAL)
find_package(OpenMP REQUIRED COMPONENTS CXX GLOBAL)
find_library(LT_BLAS_LIBRARY NAMES openblas REQUIRED DOC "A library with the CBLAS interface")

# xtensor's own target would add flags and, on Debian, XTENSOR_USE_XSIMD, which nvcc cannot compile: take its paths only.
lt_interface(lt ${LT_BLAS_LIBRARY} $<LINK_ONLY:OpenMP::OpenMP_CXX>)
target_include_directories(lt::lt INTERFACE ${lt_INCLUDE_DIR})
foreach(dependency xtl xtensor xtensor-blas xsimd)
  target_include_directories(lt::lt SYSTEM INTERFACE $<TARGET_PROPERTY:${dependency},INTERFACE_INCLUDE_DIRECTORIES>)
endforeach()
target_compile_features(lt::lt INTERFACE cxx_std_20)
# Without HAVE_CBLAS, xtensor-blas silently multiplies in plain loops.
target_compile_definitions(lt::lt INTERFACE HAVE_CBLAS=1)
target_compile_options(lt::lt INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:SHELL:${OpenMP_CXX_FLAGS}>" "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>")

lt_interface(native lt::lt)
target_compile_options(lt::native INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-march=native>)

find_package(dnnl 3 CONFIG QUIET GLOBAL)
if(dnnl_FOUND)
  lt_interface(onednn lt::lt DNNL::dnnl)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 QUIET COMPONENTS CXX GLOBAL)
if(MPI_FOUND)
  lt_interface(mpi lt::lt MPI::MPI_CXX)
endif()

find_package(CUDAToolkit 12 QUIET GLOBAL)
if(CUDAToolkit_FOUND AND TARGET CUDA::cublasLt)
  lt_interface(cuda lt::lt CUDA::cublasLt)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # These do not know nvcc's flag for C++20.
    target_compile_options(lt::cuda INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    target_compile_features(lt::cuda INTERFACE cuda_std_20)
  endif()
  find_path(LT_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(LT_NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(LT_NCCL_INCLUDE_DIR AND LT_NCCL_LIBRARY)
    lt_interface(nccl lt::cuda ${LT_NCCL_LIBRARY})
    target_include_directories(lt::nccl SYSTEM INTERFACE ${LT_NCCL_INCLUDE_DIR})
  endif()
endif()
