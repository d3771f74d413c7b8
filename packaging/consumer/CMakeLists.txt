cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(TRPC_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(trpc GIT_REPOSITORY "${TRPC_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(trpc)
else()
  find_package(trpc 0.1 REQUIRED)
endif()

add_executable(consumer main.cc)
trpc_add_protos(consumer api/greeter.proto api/name.proto)

add_executable(runtime_only runtime_only.cc)
target_link_libraries(runtime_only PRIVATE trpc::runtime)
