library_sources += files(
  'checkpoint/checkpoint.cpp',
  'checkpoint/checkpoint_sink.cpp',
  'checkpoint/ev_reader.cpp',
  'checkpoint/ev_writer.cpp',
  'checkpoint/import_report.cpp',
  'checkpoint/import_tables.cpp',
  'checkpoint/import_tensors.cpp',
  'checkpoint/manifest.cpp',
  'checkpoint/stored_variable.cpp',
  'checkpoint/warm_start.cpp',
  'output_file.cpp',
  'prediction_log.cpp',
  'rejected_log.cpp',
)
subdir('checkpoint')
subdir('bundle')
