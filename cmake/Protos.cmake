# trpc_add_protos, which runs protoc and protoc-gen-trpc. Include this after find_package(Protobuf).

# Code from one release of protoc works only with the same release of libprotobuf.
block(SCOPE_FOR VARIABLES)
  if(NOT TARGET protobuf::protoc)
    message(FATAL_ERROR "protoc was not found. Install it, or name it with -DProtobuf_PROTOC_EXECUTABLE=FILE.")
  endif()
  get_target_property(protoc protobuf::protoc LOCATION)
  execute_process(COMMAND "${protoc}" --version OUTPUT_VARIABLE banner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" protoc_version "${banner}")
  # One release is written 25.1, 25.1.0 or 4.25.1.
  set(release "^([0-9]\\.)?([0-9]+\\.[0-9]+).*")
  string(REGEX REPLACE "${release}" "\\2" protoc_release "${protoc_version}")
  string(REGEX REPLACE "${release}" "\\2" library_release "${Protobuf_VERSION}")
  if(NOT protoc_release STREQUAL library_release)
    message(FATAL_ERROR "${protoc} is version ${protoc_version}, but libprotobuf is version ${Protobuf_VERSION}. "
                        "Name the matching protoc with -DProtobuf_PROTOC_EXECUTABLE=FILE.")
  endif()
  set_property(GLOBAL PROPERTY TRPC_PROTOC "${protoc}")
endblock()

# trpc_add_protos(<target> <files>... [IMPORT_DIRS <folders>...])
#
# Compiles the messages and stubs of each file into <target>, and links that with trpc. A file is imported and included
# by its path inside the first of these that holds it: IMPORT_DIRS, the current source folder, its own folder.
function(trpc_add_protos target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" IMPORT_DIRS)
  if(NOT TARGET ${target})
    message(FATAL_ERROR "trpc_add_protos: there is no target \"${target}\". Call add_library or add_executable first.")
  endif()
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "trpc_add_protos: no .proto file is given for \"${target}\".")
  endif()

  set(roots "")
  foreach(root IN LISTS arg_IMPORT_DIRS CMAKE_CURRENT_SOURCE_DIR)
    get_filename_component(root "${root}" ABSOLUTE)
    list(APPEND roots "${root}")
  endforeach()

  set(files "")
  set(stems "")
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    get_filename_component(file "${file}" ABSOLUTE)
    cmake_path(GET file PARENT_PATH own_folder)
    foreach(root IN LISTS roots own_folder)
      cmake_path(IS_PREFIX root "${file}" holds_file)
      if(holds_file)
        list(APPEND roots "${root}")
        file(RELATIVE_PATH name "${root}" "${file}")
        break()
      endif()
    endforeach()
    list(REMOVE_DUPLICATES roots)
    string(REGEX REPLACE "\\.proto$" "" stem "${name}")
    if(stem IN_LIST stems)
      message(FATAL_ERROR "trpc_add_protos: two files of \"${target}\" would be imported as \"${name}\". "
                          "Name a folder above both in IMPORT_DIRS.")
    endif()
    list(APPEND files "${file}")
    list(APPEND stems "${stem}")
  endforeach()
  list(TRANSFORM roots PREPEND "--proto_path=" OUTPUT_VARIABLE proto_paths)

  get_property(protoc GLOBAL PROPERTY TRPC_PROTOC)
  # Relative to the current build folder, whose path may have spaces: protoc does not escape them in a depfile.
  set(out "${target}.protos")
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${out}")
  set(generated "")
  foreach(file stem IN ZIP_LISTS files stems)
    set(base "${CMAKE_CURRENT_BINARY_DIR}/${out}/${stem}")
    set(outputs "${base}.pb.cc" "${base}.pb.h" "${base}.trpc.pb.cc" "${base}.trpc.pb.h")
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND "${protoc}" ${proto_paths} "--plugin=protoc-gen-trpc=$<TARGET_FILE:trpc::protoc-gen-trpc>"
              "--cpp_out=${out}" "--trpc_out=${out}" "--dependency_out=${base}.d" "${file}"
      DEPENDS "${file}" "${protoc}" trpc::protoc-gen-trpc
      DEPFILE "${base}.d"
      COMMENT "Generating messages and stubs for ${stem}.proto"
      VERBATIM)
    list(APPEND generated ${outputs})
  endforeach()

  # A step of its own does not wait for the libraries that <target> links, and lets <target> be in another folder.
  string(MD5 id "${generated}")
  string(SUBSTRING "${id}" 0 8 id)
  add_custom_target(${target}_protos_${id} DEPENDS ${generated})
  add_dependencies(${target} ${target}_protos_${id})
  set_property(GLOBAL APPEND PROPERTY TRPC_PROTO_STEPS ${target}_protos_${id})

  target_sources(${target} PRIVATE ${generated})
  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/${out}>")
  # Not target_link_libraries, which would force one of its two signatures on the caller.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES trpc::trpc)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES trpc::trpc)
endfunction()
