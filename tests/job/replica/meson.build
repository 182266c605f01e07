unit_sources += files('follower_test.cpp', 'wire_test.cpp')
system_sources += files('follower_program_test.cpp')

executable('replica_bench', '../../bench/replica_bench.cpp', '../../bench/criteo_rows.cpp',
  dependencies: freshet_core_dep, build_by_default: false)
