trpc_test(codec_test trpc_codec)
target_compile_definitions(codec_test PRIVATE TRPC_CAPTURES="${PROJECT_SOURCE_DIR}/../shared/trpc_wire.json")
