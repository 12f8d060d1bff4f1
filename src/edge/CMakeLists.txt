outcall_module(
  PUBLIC outcall_io spdlog::spdlog
  PRIVATE mimalloc PkgConfig::libcap PkgConfig::libnghttp2 PkgConfig::libseccomp PkgConfig::openssl)
