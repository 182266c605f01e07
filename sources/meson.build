library_sources += files(
  'file/decompressor.cpp',
  'file/file_list.cpp',
  'file/file_mark.cpp',
  'file/file_source.cpp',
  'file/input_buffer.cpp',
  'file/line_framer.cpp',
  'file/tfrecord_framer.cpp',
  'push_source.cpp',
  'share_source.cpp',
)
subdir('kafka')
