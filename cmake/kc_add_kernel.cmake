# kc_add_kernel(TARGET FILE [KERNEL names...] [CPU name] [DEFINES NAME=VALUE...])
# Compiles the kernels of FILE at build time, and gives TARGET each one's NAME.h and library. If there is no such target
# yet, it becomes a library for others to link.
function(kc_add_kernel target file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "CPU" "KERNEL;DEFINES")
  get_filename_component(source "${file}" ABSOLUTE)
  if(NOT arg_KERNEL)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    file(READ "${source}" text)
    string(REGEX REPLACE "//[^\n]*|/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" " " text "${text}")
    string(REGEX MATCHALL "kernel[ \t\r\n]+[A-Za-z0-9_]+[ \t\r\n]*\\(" arg_KERNEL "${text}")
    list(TRANSFORM arg_KERNEL REPLACE "kernel[ \t\r\n]+([A-Za-z0-9_]+).*" "\\1")
  endif()
  if(NOT arg_KERNEL)
    message(FATAL_ERROR "kc_add_kernel: there is no kernel in ${file}")
  endif()
  if(NOT arg_CPU)
    set(arg_CPU native)
  endif()
  list(TRANSFORM arg_DEFINES PREPEND -D)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE)
  endif()
  get_target_property(type ${target} TYPE)

  foreach(name IN LISTS arg_KERNEL)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/kc/${target}")
    set(library ${target}_${name})
    add_custom_command(
      OUTPUT "${folder}/${name}.h" "${folder}/lib${name}.a" "${folder}/lib${name}.so"
      COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}"
      COMMAND kc::kc compile "${source}" --kernel ${name} --cpu ${arg_CPU} ${arg_DEFINES} -o "${folder}" > "${folder}/${name}.txt"
      DEPENDS "${source}" kc::kc
      VERBATIM)
    add_custom_target(${library}_code DEPENDS "${folder}/lib${name}.a")
    add_library(${library} INTERFACE)
    add_dependencies(${library} ${library}_code)
    target_include_directories(${library} INTERFACE "${folder}")
    target_link_libraries(${library} INTERFACE "${folder}/lib${name}.a" tbb stdc++ m)
    # As properties, so that it does not matter which form of target_link_libraries the project uses.
    if(NOT type STREQUAL INTERFACE_LIBRARY)
      set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${library})
    endif()
    if(NOT type STREQUAL EXECUTABLE)
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${library})
    endif()
  endforeach()
endfunction()
