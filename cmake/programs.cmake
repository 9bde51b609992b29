# How this project builds its own programs. None of it reaches users of the library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${LT_WARNINGS_AS_ERRORS})
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(lt_with_cuda OFF)
if(LT_CUDA AND TARGET lt::cuda)
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "GPUs to build for")
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "The compiler behind nvcc")
  enable_language(CUDA)
  set(lt_with_cuda ON)
endif()

add_library(lt_program INTERFACE)
target_link_libraries(lt_program INTERFACE lt::lt $<$<BOOL:${LT_NATIVE}>:lt::native>)
target_compile_options(lt_program INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>")
if(LT_SANITIZE)
  target_compile_options(lt_program INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${LT_SANITIZE};-fno-sanitize-recover=all>")
  target_link_options(lt_program INTERFACE -fsanitize=${LT_SANITIZE})
endif()
if(LT_SANITIZE MATCHES thread)  # Archer tells the sanitizer how OpenMP synchronises.
  find_library(LT_ARCHER_LIBRARY archer_static REQUIRED)
  # As an option it comes before libomp, whose own ompt_start_tool would otherwise win.
  target_link_options(lt_program INTERFACE LINKER:--whole-archive,${LT_ARCHER_LIBRARY},--no-whole-archive)
endif()
if(LT_ONEDNN AND TARGET lt::onednn)
  target_link_libraries(lt_program INTERFACE lt::onednn)
  target_compile_definitions(lt_program INTERFACE LT_WITH_ONEDNN)
endif()
