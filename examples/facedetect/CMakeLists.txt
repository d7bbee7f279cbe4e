find_package(pugixml REQUIRED)

# The program holds the text of its kernels, and compiles them when it knows the cascade and the picture.
file(READ facedetect.k kernel_source)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS facedetect.k)
file(CONFIGURE OUTPUT kernel_source.cpp @ONLY CONTENT
     "namespace facedetect { extern const char* const kernel_source = R\"kernel(@kernel_source@)kernel\"; }\n")

kc_library(kc_facedetect EXCLUDE "/main\\.cpp$" USES kc_driver pugixml::pugixml)
target_sources(kc_facedetect PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernel_source.cpp)

add_executable(facedetect main.cpp)
target_link_libraries(facedetect PRIVATE kc_facedetect)
