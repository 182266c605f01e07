library_sources += files(
  'batch_touch.cpp',
  'bloom_filter.cpp',
  'entry_map.cpp',
  'evictor.cpp',
  'pages.cpp',
  'reclaimer.cpp',
  'row_layout.cpp',
  'row_pool.cpp',
  'scattered_lookup.cpp',
  'table_reader.cpp',
  'table_set.cpp',
)
