# find_package(hone) gives hone::program, hone::api, which has hone.h, and this function:
#
#   hone_add_model(NAME MODEL FILE [RECORDS FILE] [FORMAT bundle|so] [FLAGS ...] [DEPENDS ...])
#
# NAME becomes a library to link with. FLAGS are those of `hone compile`.
if(NOT TARGET hone::program)
  get_filename_component(_hone_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(hone::program IMPORTED)
  set_target_properties(hone::program PROPERTIES IMPORTED_LOCATION "${_hone_prefix}/bin/hone")
  add_library(hone::api INTERFACE IMPORTED)
  set_target_properties(hone::api PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_hone_prefix}/include")
  unset(_hone_prefix)
endif()

function(hone_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "MODEL;RECORDS;FORMAT" "FLAGS;DEPENDS")
  if(NOT given_MODEL OR given_UNPARSED_ARGUMENTS OR NOT "${given_FORMAT}" MATCHES "^(|bundle|so)$")
    message(FATAL_ERROR "usage: hone_add_model(NAME MODEL FILE [RECORDS FILE] [FORMAT bundle|so] [FLAGS ...])")
  endif()
  if(NOT given_MODEL MATCHES "^zoo:")
    get_filename_component(given_MODEL "${given_MODEL}" ABSOLUTE)
    list(APPEND given_DEPENDS "${given_MODEL}")
  endif()
  if(given_RECORDS)
    get_filename_component(records "${given_RECORDS}" ABSOLUTE)
    list(APPEND given_DEPENDS "${records}")
    list(APPEND given_FLAGS --db "${records}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.hone")
  file(MAKE_DIRECTORY "${folder}")
  add_library(${name} INTERFACE)
  if(given_FORMAT STREQUAL "so")
    set(code "${folder}/lib${name}.so")
    set(outputs "${code}")
    target_link_libraries(${name} INTERFACE "${code}" hone::api)
  else()
    set(code "${folder}/${name}.o")
    set(outputs "${code}" "${folder}/${name}.h")
    list(APPEND given_FLAGS --output-format bundle)
    target_link_libraries(${name} INTERFACE "${code}")
    target_include_directories(${name} INTERFACE "${folder}")
  endif()
  # With no home, hone finds no records but those that it is given.
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E env --unset=HOME --unset=XDG_CACHE_HOME
            "$<TARGET_FILE:hone::program>" compile "${given_MODEL}" --output "${code}" ${given_FLAGS}
    DEPENDS ${given_DEPENDS} "$<TARGET_FILE:hone::program>"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
  add_custom_target(${name}_compiled DEPENDS ${outputs})
  add_dependencies(${name} ${name}_compiled)
endfunction()
