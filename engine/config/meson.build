# Protobuf keeps one registry for the process, so the schema goes there under a name of our own.
schema = 'engine/config/freshet_config.proto'
library_sources += custom_target(
  output: ['freshet_config.pb.cc', 'freshet_config.pb.h'],
  command: protoc + ['--proto_path=@0@=@1@'.format(schema, meson.current_source_dir() / 'config.proto'), schema],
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
