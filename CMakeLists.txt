cmake_minimum_required(VERSION 3.25)

# Defaults for this project's own builds, which project() reads. -g1 is enough for backtraces with line numbers.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -fno-plt -g1 -DNDEBUG" CACHE STRING "Compiler flags for Release builds")
endif()

project(trpc VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "An RPC framework whose handlers run on any thread model")

option(TRPC_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TRPC_BUILD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TRPC_INSTALL "Make install rules" ${PROJECT_IS_TOP_LEVEL})
set(TRPC_PRECOMPILE "" CACHE STRING "What is built with precompiled headers: a list of library and tests")

include(cmake/Dependencies.cmake)
include(cmake/Protos.cmake)
include(cmake/Targets.cmake)

add_subdirectory(runtime)
add_subdirectory(codec)
add_subdirectory(trpc)
add_subdirectory(trpc/generator)
if(TRPC_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
elseif(TRPC_BUILD_TESTS)
  add_subdirectory(examples EXCLUDE_FROM_ALL)
endif()
if(TRPC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
if(TRPC_INSTALL)
  include(GNUInstallDirs)
  include(cmake/Install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  # For tools that read the code without building it.
  get_property(proto_steps GLOBAL PROPERTY TRPC_PROTO_STEPS)
  add_custom_target(generated_protos)
  add_dependencies(generated_protos protoc-gen-trpc ${proto_steps})
endif()
