# These link only with KC_SANITIZE=address. Other builds know how to compile them, for the linter.
foreach(name kernel blocks npy)
  add_executable(kc_fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(kc_fuzz_${name} PRIVATE kc_driver)
  target_link_options(kc_fuzz_${name} PRIVATE -fsanitize=fuzzer LINKER:--as-needed)
endforeach()
target_sources(kc_fuzz_kernel PRIVATE mutate_tokens.cpp)
target_sources(kc_fuzz_blocks PRIVATE mutate_tokens.cpp)
