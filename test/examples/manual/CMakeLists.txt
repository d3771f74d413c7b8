set(manual "${PROJECT_SOURCE_DIR}/examples/manual")
trpc_test(manual_test trpc_hello_proto Boost::headers)
target_sources(manual_test PRIVATE "${manual}/rpc_examples.cc" "${manual}/runtime_examples.cc")
trpc_add_protos(manual_test "${manual}/game.proto")
