# The host suite once more with AVX2 kernels, ours, oneDNN's and OpenBLAS's, which a CPU with AVX-512 would never run.

include(CheckCXXSourceRuns)
check_cxx_source_runs([[int main() { return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")); }]]
  lt_cpu_has_avx2)
check_cxx_source_runs([[int main() { return !__builtin_cpu_supports("avx512f"); }]] lt_cpu_has_avx512)

if(NOT lt_cpu_has_avx2 OR LT_SANITIZE)
  add_test(NAME test_suite_avx2 COMMAND sh -c "exit 77")
elseif(LT_NATIVE AND NOT lt_cpu_has_avx512)  # The suite is built for AVX2 already.
  add_test(NAME test_suite_avx2 COMMAND test_suite_host --report_level=short --color_output=no)
else()
  lt_add_tests(test_suite_avx2 ${suite})
  # These hold against a later -march=native. -O1 takes less time to compile.
  target_compile_options(test_suite_avx2 PRIVATE -mavx2 -mfma -mno-avx512f -O1)
  target_compile_definitions(test_suite_avx2 PRIVATE LT_TEST_AVX2)
  set_target_properties(test_suite_avx2 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
# A race needs two threads, whatever the machine has.
set_tests_properties(test_suite_avx2 PROPERTIES SKIP_RETURN_CODE 77
  ENVIRONMENT "ONEDNN_MAX_CPU_ISA=AVX2;OPENBLAS_CORETYPE=Haswell;OMP_NUM_THREADS=2")
