library_sources += custom_target(
  output: ['config.pb.cc', 'config.pb.h'],
  command: protoc + [meson.current_source_dir() / 'config.proto'],
  depend_files: 'config.proto')
