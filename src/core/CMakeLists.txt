outcall_module(PUBLIC fmt::fmt PRIVATE PkgConfig::libidn2)
target_compile_definitions(outcall_core PUBLIC OUTCALL_VERSION="${PROJECT_VERSION}")
