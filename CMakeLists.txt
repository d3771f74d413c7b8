cmake_minimum_required(VERSION 3.25)
project(trpc VERSION 0.1.0 LANGUAGES CXX)

option(TRPC_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TRPC_BUILD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(runtime)
add_subdirectory(codec)
add_subdirectory(trpc)
if(TRPC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
