executable('generate_criteo', 'generate_criteo.cpp', 'criteo_rows.cpp', '../../engine/support/crc32c.cpp',
  include_directories: includes, dependencies: [dependency('fmt'), dependency('libisal')],
  build_by_default: false)

executable('wide_bench', 'wide_bench.cpp', 'wide_cases.cpp', 'criteo_rows.cpp',
  '../job/http/client.cpp', '../kafka/admin.cpp',
  dependencies: freshet_core_dep, build_by_default: false)

executable('sdca_bench', 'sdca_bench.cpp', 'criteo_rows.cpp',
  dependencies: freshet_core_dep, build_by_default: false)

# Abseil is named only to the linker, so that nothing else needs it installed.
executable('table_bench', 'table_bench.cpp',
  link_args: ['-labsl_hash', '-labsl_raw_hash_set'], cpp_args: '-DNDEBUG',
  dependencies: freshet_core_dep, build_by_default: false)

executable('predict_bench', 'predict_bench.cpp', 'criteo_rows.cpp',
  dependencies: freshet_core_dep, build_by_default: false)

executable('large_bench', 'large_bench.cpp', 'criteo_rows.cpp',
  dependencies: freshet_core_dep, build_by_default: false)

shared_module('without_avx512', 'without_avx512.cpp', name_prefix: '',
  dependencies: dependency('libhwy'), build_by_default: false)

executable('soak', 'soak.cpp', dependencies: freshet_core_dep, build_by_default: false)
