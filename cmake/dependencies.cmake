# Every library comes from the distribution. docs/dependencies.md lists their licences.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(mimalloc REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

find_package(PkgConfig REQUIRED)
foreach(library
    icu-i18n ldns libcap libcrypto libidn2 libmnl libnetfilter_conntrack libnftnl
    libnghttp2 libseccomp libsystemd openssl re2 sqlite3 yaml-0.1)
  pkg_check_modules(${library} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${library})
endforeach()
# Debian's re2.pc asks for C++11.
set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")
# Without this, the headers of ldns define bool, true and false as macros.
set_property(TARGET PkgConfig::ldns APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS HAVE_STDBOOL_H)
