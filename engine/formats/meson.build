library_sources += files(
  'csv_format.cpp',
  'csv_header.cpp',
  'csv_syntax.cpp',
  'format.cpp',
  'json_format.cpp',
  'registry_prefix.cpp',
  'separator_scan.cpp',
  'sparse_formats.cpp',
  'tf_example_format.cpp',
)
