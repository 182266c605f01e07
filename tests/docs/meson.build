docs_tests = executable('docs_tests', 'docs_test.cpp', 'page.cpp', '../job/http/client.cpp',
  link_with: test_support, dependencies: test_deps, cpp_args: test_args,
  override_options: test_options, build_by_default: false)
test('docs', docs_tests, suite: 'docs', timeout: 300, depends: [freshet, libfreshet, libfreshet_static],
  args: mpi.found() ? [] : ['--gtest_filter=-*ShellBlocksRun/scaling'],
  env: {'FRESHET_PROGRAM': meson.current_source_dir() / 'shell', 'FRESHET_BUILD': meson.project_build_root()})
