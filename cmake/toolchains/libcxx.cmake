# The nearest thing to macOS on Linux: Clang and libc++. As in Apple's, version 19 has no std::jthread
# and no std::from_chars for floats.
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)
