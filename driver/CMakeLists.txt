find_package(CLI11 REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)

kc_library(kc_driver EXCLUDE "/main\\.cpp$" USES kc_frontend kc_backends kc_runtime)
target_link_libraries(kc_driver PRIVATE PNG::PNG JPEG::JPEG)
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS KC_VERSION="${PROJECT_VERSION}")

add_executable(kc main.cpp)
target_link_libraries(kc PRIVATE kc_driver)
target_link_options(kc_driver INTERFACE -Wl,--unresolved-symbols=ignore-all)
