library_sources += custom_target(
  output: ['config.pb.cc', 'config.pb.h'],
  command: protoc + [meson.current_source_dir() / 'config.proto'],
  depend_files: 'config.proto')

library_sources += files(
  'config_document.cpp',
  'describe.cpp',
  'expression.cpp',
  'load_settings.cpp',
  'read_data.cpp',
  'read_embeddings.cpp',
  'read_eval.cpp',
  'read_feature.cpp',
  'read_features.cpp',
  'read_kafka.cpp',
  'read_network.cpp',
  'read_optimizer.cpp',
  'read_training.cpp',
  'vocabulary.cpp',
)
