test_deps = [
  freshet_core_dep,
  dependency('gmock'),
  dependency('gtest_main'),
  cpp.find_library('rapidcheck'),
]
test_args = ['-DFRESHET_SOURCE_DIR="@0@"'.format(meson.project_source_root())]

support_sources = files('support/files.cpp')
unit_sources = []    # Need nothing outside the process. They also run under the sanitizers.
broker_sources = []  # Need the Kafka broker of kafka/broker.
subdir('sinks/bundle')
subdir('sources/kafka')

# Tests are built unoptimised, and only on demand, to keep builds short.
test_options = ['optimization=0']
test_support = static_library('test_support', support_sources,
  dependencies: test_deps, cpp_args: test_args, override_options: test_options,
  build_by_default: false)

foreach suite, sources : {'unit': unit_sources, 'broker': broker_sources}
  program = executable(suite + '_tests', sources,
    link_with: test_support, dependencies: test_deps, cpp_args: test_args,
    override_options: test_options, build_by_default: false)
  test(suite, program, suite: suite, env: {'RC_PARAMS': 'seed=1'}, timeout: 900)
endforeach

subdir('bench')
