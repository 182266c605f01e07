criteo_rows = static_library('criteo_rows', 'criteo_rows.cpp',
  include_directories: includes, build_by_default: false)

executable('generate_criteo', 'generate_criteo.cpp',
  include_directories: includes, link_with: criteo_rows, dependencies: dependency('fmt'),
  build_by_default: false)
