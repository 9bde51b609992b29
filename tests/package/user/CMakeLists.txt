# A project of somebody else's that uses lt. It sets no standard and no flags: the targets must bring all they need.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

if(LT_URL)
  include(FetchContent)
  FetchContent_Declare(lt GIT_REPOSITORY ${LT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(lt)
else()
  find_package(lt 0.1 REQUIRED)
endif()

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE ${LT_LINK})

if(CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES 80-virtual)
  enable_language(CUDA)
  add_executable(on_gpu on_gpu.cu)
  target_link_libraries(on_gpu PRIVATE lt::cuda)
endif()
