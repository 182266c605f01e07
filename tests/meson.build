test_deps = [
  freshet_core_dep,
  dependency('gmock'),
  dependency('gtest_main'),
  cpp.find_library('rapidcheck'),
]
test_args = ['-DFRESHET_SOURCE_DIR="@0@"'.format(meson.project_source_root())]

support_sources = files(
  'support/clicks.cpp',
  'support/decoding.cpp',
  'support/files.cpp',
  'support/program.cpp',
)
# These need nothing outside the process. They also run under the sanitizers.
unit_sources = files(
  'engine/config/config_test.cpp',
  'engine/features/features_test.cpp',
  'engine/features/hashing_test.cpp',
  'engine/formats/formats_test.cpp',
  'engine/formats/properties_test.cpp',
  'engine/network/network_test.cpp',
  'engine/pipeline/stream_clock_test.cpp',
  'engine/pipeline/tallies_test.cpp',
  'host/many_jobs_test.cpp',
  'job/embedding_test.cpp',
  'job/endurance_test.cpp',
  'job/network_training_test.cpp',
  'job/sdca_training_test.cpp',
  'job/training_test.cpp',
  'optim/sdca_test.cpp',
  'sources/file/file_source_test.cpp',
)
# These run the program, or need the Kafka broker of kafka/broker.
system_sources = files(
  'job/cli/cli_test.cpp',
  'job/cli/end_to_end_test.cpp',
  'job/cli/init_test.cpp',
  'job/cli/sdca_program_test.cpp',
  'job/network_program_test.cpp',
)
subdir('engine/model')
subdir('sinks/bundle')
subdir('sinks/checkpoint')
subdir('engine/table')
subdir('fuzz')
subdir('optim')
subdir('sources/kafka')
subdir('job')
subdir('job/http')
subdir('job/replica')

# Tests are built unoptimised, and only on demand, to keep builds short.
test_options = ['optimization=0']
test_support = static_library('test_support', support_sources,
  dependencies: test_deps, cpp_args: test_args, override_options: test_options,
  build_by_default: false)

foreach suite, sources : {'unit': unit_sources, 'system': system_sources}
  program = executable(suite + '_tests', sources,
    link_with: test_support, dependencies: test_deps, cpp_args: test_args,
    override_options: test_options, build_by_default: false)
  test(suite, program, suite: suite, timeout: 900, depends: suite == 'system' ? [freshet] : [],
    env: {'RC_PARAMS': 'seed=1', 'FRESHET_PROGRAM': freshet.full_path()})
endforeach

if mpi.found()
  subdir('job/ranks')
endif
subdir('docs')
subdir('host')
subdir('bench')
subdir('kafka')
