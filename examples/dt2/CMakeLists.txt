find_package(CLI11 2 REQUIRED)
find_package(fmt REQUIRED)
find_package(indicators REQUIRED)
find_package(simdjson REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(GIF 5 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG 1.6 REQUIRED)
find_library(LT_EXIF_LIBRARY exif REQUIRED)
find_library(LT_UTF8PROC_LIBRARY utf8proc REQUIRED)

file(GLOB io CONFIGURE_DEPENDS io/*.cpp)
file(GLOB demo CONFIGURE_DEPENDS demo/*.cpp draw/*.cpp)
file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
file(GLOB model CONFIGURE_DEPENDS model/*.cpp)
add_library(dt2_core STATIC engine/host.cpp ${io} ${demo} ${model} ${commands})
target_include_directories(dt2_core PUBLIC ..)
target_link_libraries(dt2_core
  PUBLIC lt_program fmt::fmt
  PRIVATE indicators::indicators simdjson::simdjson CURL::libcurl GIF::GIF JPEG::JPEG PNG::PNG ${LT_EXIF_LIBRARY}
    ${LT_UTF8PROC_LIBRARY})

# The files of a group spend most of their time in the same headers, so they are compiled as one.
set_target_properties(dt2_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${io} ${demo} commands/eval.cpp commands/stats.cpp PROPERTIES UNITY_GROUP data)
set_source_files_properties(${model} commands/ablate.cpp commands/demo.cpp commands/predict.cpp commands/train.cpp
  PROPERTIES UNITY_GROUP model)

if(lt_with_cuda)
  target_sources(dt2_core PRIVATE engine/cuda.cu)
  target_link_libraries(dt2_core PRIVATE lt::cuda)
  set_source_files_properties(engine/host.cpp PROPERTIES COMPILE_DEFINITIONS DT2_WITH_CUDA)
endif()

file(GLOB cli CONFIGURE_DEPENDS cli/*.cpp)
add_executable(dt2 main.cpp ${cli})
target_compile_definitions(dt2 PRIVATE DT2_VERSION="${PROJECT_VERSION}")
target_link_libraries(dt2 PRIVATE dt2_core CLI11::CLI11)
set_target_properties(dt2 PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(dt2 PRIVATE -O0)  # Optimising CLI11 only slows the build.
if(LT_INSTALL)
  install(TARGETS dt2)
endif()
