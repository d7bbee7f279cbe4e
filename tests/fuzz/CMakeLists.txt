# Each source is a libFuzzer target. Other builds only know how to compile it, for the linter.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(kc_fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(kc_fuzz_${name} PRIVATE kc_driver)
  target_link_options(kc_fuzz_${name} PRIVATE -fsanitize=fuzzer LINKER:--as-needed)
endforeach()
