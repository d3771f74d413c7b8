file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
trpc_library(trpc_codec trpc/codec ${sources})
add_library(trpc::codec ALIAS trpc_codec)
target_link_libraries(trpc_codec
  PUBLIC trpc_runtime protobuf::libprotobuf
  PRIVATE absl::strings ZLIB::ZLIB PkgConfig::snappy PkgConfig::lz4 PkgConfig::nghttp2 Boost::headers)
