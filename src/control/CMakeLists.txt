outcall_module(
  PUBLIC outcall_io PkgConfig::openssl spdlog::spdlog
  PRIVATE
    mimalloc PkgConfig::libmnl PkgConfig::libnetfilter_conntrack
    PkgConfig::libnftnl PkgConfig::libsystemd PkgConfig::re2 PkgConfig::sqlite3)
outcall_embed(outcall_control web control/api/web_files.hpp outcall::control::web_files
  *.css *.html *.js *.svg)
# The kernel's headers agree with the C library's only if <net/if.h> comes before all of them.
set_source_files_properties(firewall/base_policy.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
