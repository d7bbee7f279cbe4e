cmake_minimum_required(VERSION 3.25)
project(outside CXX)
find_package(kc 0.1 REQUIRED)

add_executable(outside main.cc)
target_link_libraries(outside PRIVATE kc::kernel)
kc_add_kernel(outside squares.k DEFINES N=3)
