# Links all of each library with only what it USES, so that a wrong dependency between folders fails.
add_custom_target(layers)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")

# kc_library(NAME [EXCLUDE regex] USES libraries...): every .cpp below the current folder, as one library.
function(kc_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCLUDE" "USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${name} PUBLIC ${arg_USES})

  add_library(${name}_alone MODULE EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${name}_alone PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${name}>")
  target_link_options(${name}_alone PRIVATE LINKER:--no-undefined)
  add_dependencies(layers ${name}_alone)
endfunction()

# kc_grammar(TARGET GRAMMAR): generates an ANTLR4 parser in namespace kc::grammar and adds it to TARGET.
function(kc_grammar target grammar)
  find_program(ANTLR4 antlr4 REQUIRED)
  find_path(ANTLR4_INCLUDE antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
  find_library(ANTLR4_RUNTIME antlr4-runtime REQUIRED)
  get_filename_component(name ${grammar} NAME_WE)
  get_filename_component(path ${grammar} ABSOLUTE)
  get_filename_component(home ${path} DIRECTORY)
  set(folder ${PROJECT_BINARY_DIR}/generated)
  set(sources ${folder}/${name}Lexer.cpp ${folder}/${name}Parser.cpp)
  add_custom_command(
    OUTPUT ${sources} ${folder}/${name}Lexer.h ${folder}/${name}Parser.h
    COMMAND ${ANTLR4} -Dlanguage=Cpp -Werror -no-listener -package kc::grammar -Xexact-output-dir -o ${folder} ${name}.g4
    WORKING_DIRECTORY ${home}
    DEPENDS ${path})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-fno-char8_t;-w")
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${ANTLR4_INCLUDE} ${folder})
  target_link_libraries(${target} PRIVATE ${ANTLR4_RUNTIME})
endfunction()
