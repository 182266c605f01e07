library_sources += files('save.cpp')
library_sources += custom_target(
  output: ['state.pb.cc', 'state.pb.h'],
  command: protoc + [meson.current_source_dir() / 'state.proto'],
  depend_files: 'state.proto')
