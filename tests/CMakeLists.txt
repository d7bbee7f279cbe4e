find_package(Catch2 2 REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/fuzz/[^/]*$")
add_executable(kc_tests ${sources})
target_link_libraries(kc_tests PRIVATE kc_driver kc_facedetect Catch2::Catch2)
target_compile_options(kc_tests PRIVATE -O0)
# Tests run from the project's root, and name their files from there.
target_compile_definitions(kc_tests PRIVATE CATCH_CONFIG_FAST_COMPILE)
add_dependencies(kc_tests kc facedetect kc_kernel)

add_subdirectory(fuzz)
