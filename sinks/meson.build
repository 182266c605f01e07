library_sources += files(
  'checkpoint/checkpoint.cpp',
  'checkpoint/checkpoint_sink.cpp',
  'checkpoint/ev_reader.cpp',
  'checkpoint/ev_writer.cpp',
  'checkpoint/manifest.cpp',
  'output_file.cpp',
  'prediction_log.cpp',
  'rejected_log.cpp',
)
subdir('checkpoint')
subdir('bundle')
