kc_library(kc_backends USES kc_passes)

find_program(LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
find_library(LLVM_LIBRARY LLVM-19 HINTS ${llvm_prefix}/lib REQUIRED)
target_link_libraries(kc_backends PRIVATE ${LLVM_LIBRARY})
# Only cpu/ can include LLVM's headers.
file(GLOB cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
set_source_files_properties(${cpu_sources} PROPERTIES COMPILE_OPTIONS "-isystem${llvm_prefix}/include")
