# How this project's own libraries and programs are declared.

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_CXX_STANDARD 20)
  add_compile_options(-Wall -Wextra)
endif()

# Most of a file's compile time goes on these. The project's own headers change too often to be precompiled.
set(TRPC_COMMON_HEADERS
  <algorithm> <atomic> <chrono> <coroutine> <functional> <map> <memory> <mutex> <optional> <span> <stop_token> <string>
  <thread> <variant> <vector> <absl/container/flat_hash_map.h> <absl/container/inlined_vector.h>
  <absl/functional/any_invocable.h> <fmt/core.h>)

option(TRPC_UNITY "Compile the sources of each folder as one file, which is faster from scratch" ON)

# For that, the private names of a folder's files must differ.
function(trpc_unite target)
  if(NOT TRPC_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC would take each source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${source}")
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_property(SOURCE "${source}" PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# trpc_library(<target> <include prefix> <sources>...)
# Makes the current folder visible as <include prefix>/, and only to targets that link this one.
function(trpc_library target prefix)
  set(root "${PROJECT_BINARY_DIR}/include/${target}")
  cmake_path(GET prefix PARENT_PATH parent)
  file(MAKE_DIRECTORY "${root}/${parent}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${root}/${prefix}" SYMBOLIC)
  add_library(${target} ${ARGN})
  trpc_unite(${target})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${root}>")
  target_compile_features(${target} PUBLIC cxx_std_20)
  if(BUILD_SHARED_LIBS)
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
                                               SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    # Calls within the library then cost what they do in a static one.
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  endif()
  if("library" IN_LIST TRPC_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE ${TRPC_COMMON_HEADERS})
  endif()
endfunction()

# trpc_program(<target> <sources>...) builds into bin/.
function(trpc_program target)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endfunction()
