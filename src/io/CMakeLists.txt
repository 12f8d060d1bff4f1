outcall_module(PUBLIC outcall_wire Threads::Threads PRIVATE Boost::url)
target_compile_definitions(outcall_io PUBLIC
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_NO_TS_EXECUTORS
  # It keeps two frames, and a request needs a dozen.
  BOOST_ASIO_DISABLE_AWAITABLE_FRAME_RECYCLING)
# Asio's own source must see its headers first.
set_source_files_properties(asio.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
