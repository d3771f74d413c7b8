find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Tests gain nothing from link-time optimisation of their own code.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)

add_custom_target(tests)
# Those that are worth running under ThreadSanitizer. They have the CTest label "concurrent".
add_custom_target(concurrent_tests)
set(single_threaded_folders "^test/(codec|trpc/config|trpc/generator)(/|$)")

if("tests" IN_LIST TRPC_PRECOMPILE)
  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  add_library(test_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/empty.cc")
  target_link_libraries(test_headers PRIVATE fmt::fmt GTest::gmock protobuf::libprotobuf)
  target_precompile_headers(test_headers PRIVATE ${TRPC_COMMON_HEADERS} <gmock/gmock.h> <gtest/gtest.h>
                            <google/protobuf/message.h>)
endif()

# trpc_test(<name> <libraries>...) builds every .cc file of the current folder into one test program.
function(trpc_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} ${sources})
  trpc_unite(${name})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  if(TARGET test_headers)
    target_precompile_headers(${name} REUSE_FROM test_headers)
    target_link_libraries(${name} PRIVATE protobuf::libprotobuf)
  endif()

  add_dependencies(tests ${name})
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  set(label concurrent)
  if(folder MATCHES "${single_threaded_folders}")
    set(label single_threaded)
  else()
    add_dependencies(concurrent_tests ${name})
  endif()
  if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                         PROPERTIES TIMEOUT 120 LABELS ${label})
    return()
  endif()
  # Under a sanitizer, starting a process takes longer than most tests do.
  foreach(shard RANGE 4)
    add_test(NAME ${name}.${shard} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name}.${shard} PROPERTIES TIMEOUT 300 LABELS ${label}
                         ENVIRONMENT "GTEST_TOTAL_SHARDS=5;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
list(REMOVE_ITEM lists CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
