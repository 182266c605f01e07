unit_sources += files(
  '../engine/table/scattered_test.cpp',
  '../job/embedding_table_test.cpp',
  'initializer_test.cpp',
  'loss_test.cpp',
  'schedule_test.cpp',
  'update_rule_test.cpp',
)
