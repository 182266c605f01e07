library_sources += files(
  'bundle_index.cpp',
  'bundle_names.cpp',
  'bundle_reader.cpp',
  'bundle_writer.cpp',
  'file.cpp',
  'model_dir.cpp',
  'slices.cpp',
  'state_file.cpp',
  'system_calls.cpp',
  'tensor.cpp',
)
