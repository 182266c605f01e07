# The program's tests under a real launcher. They run it through the script beside them.
rank_tests = executable('rank_tests',
  files('kafka_ranks_test.cpp', 'launch_test.cpp', 'ranks.cpp', 'same_model_test.cpp',
    '../http/client.cpp'),
  link_with: test_support, dependencies: test_deps, cpp_args: test_args,
  override_options: test_options, build_by_default: false)
test('ranks', rank_tests, suite: 'system', timeout: 900, depends: freshet, is_parallel: false,
  env: {'FRESHET_PROGRAM': meson.current_source_dir() / 'launch', 'FRESHET_RANK': freshet.full_path()})
