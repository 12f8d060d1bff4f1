# Language, warnings, hardening and sanitizers: the same for every target.
if(OUTCALL_FUZZ)
  # Left to itself, Clang takes the standard library of the distribution's GCC, which may be older.
  execute_process(COMMAND g++ -print-file-name= OUTPUT_VARIABLE gcc_dir
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(APPEND CMAKE_CXX_FLAGS " --gcc-install-dir=${gcc_dir}")
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Outcall needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Put that c++ and g++ first on PATH, "
    "and delete ${PROJECT_BINARY_DIR}.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no C++ modules, so no source need be scanned for them.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)

find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)

add_compile_options(-Wall -Wextra -Wshadow -Werror -fstack-protector-strong
  # Designated initialisers leave out the members that keep their defaults.
  -Wno-missing-field-initializers
  # In a unity build GCC takes each source for a header, and objects to its local types.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
add_link_options(-fuse-ld=mold LINKER:--as-needed,-z,relro,-z,now)

if(OUTCALL_SANITIZE)
  add_compile_options(-fsanitize=${OUTCALL_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # The loader may not know where the compiler keeps libstdc++ and the sanitizers' libraries.
  execute_process(COMMAND g++ -print-file-name=libstdc++.so OUTPUT_VARIABLE runtime
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(REAL_PATH ${runtime} runtime)
  cmake_path(GET runtime PARENT_PATH CMAKE_BUILD_RPATH)
  add_link_options(-fsanitize=${OUTCALL_SANITIZE})
else()
  # The distribution's libstdc++ is older than the compiler's, so a program carries what it uses.
  # That copy is hidden from the distribution's libraries, which go on using their own.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
endif()
if(OUTCALL_SANITIZE STREQUAL "thread")
  # GCC warns that ThreadSanitizer does not follow fences, which Asio has around each handler.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
if(OUTCALL_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
