library_sources += files(
  'column.cpp',
  'combo_feature.cpp',
  'encoders.cpp',
  'exact_ids.cpp',
  'example_decoder.cpp',
  'field_reader.cpp',
  'id_features.cpp',
  'number_features.cpp',
  'plan.cpp',
  'record_time.cpp',
  'sequence_feature.cpp',
  'sparse_features.cpp',
)
