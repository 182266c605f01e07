library_sources += files(
  'bundle_index.cpp',
  'bundle_reader.cpp',
  'bundle_writer.cpp',
  'file.cpp',
  'model_dir.cpp',
  'slices.cpp',
  'tensor.cpp',
)
