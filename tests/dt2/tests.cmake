file(GLOB dt2_tests CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
lt_add_tests(test_dt2 ${dt2_tests})
target_link_libraries(test_dt2 PRIVATE dt2_core)
target_compile_definitions(test_dt2 PRIVATE
  DT2_PROGRAM="$<TARGET_FILE:dt2>" DT2_TEST_FOLDER="${CMAKE_CURRENT_LIST_DIR}" DT2_TEST_IMAGES="${CMAKE_CURRENT_LIST_DIR}/images")
target_compile_options(test_dt2 PRIVATE -O0)  # The work is done in dt2_core.
# With dt2_core first, the linker takes its copies of inline kernels, which round as those of the program do.
target_link_options(test_dt2 PRIVATE LINKER:--whole-archive,$<TARGET_FILE:dt2_core>,--no-whole-archive)
add_dependencies(test_dt2 dt2)
