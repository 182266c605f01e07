support_sources += files('targets.cpp')

# Only `./run fuzz` builds it, with Clang.
executable('fuzzer', 'fuzzer.cpp', 'targets.cpp', '../support/files.cpp',
  dependencies: freshet_core_dep, cpp_args: test_args, link_args: '-fsanitize=fuzzer',
  build_by_default: false)
