unit_sources += files(
  'initializer_test.cpp',
  'loss_test.cpp',
  'schedule_test.cpp',
  'update_rule_test.cpp',
)
