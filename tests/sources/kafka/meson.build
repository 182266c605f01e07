support_sources += files('../../kafka/admin.cpp', 'broker.cpp', 'reading.cpp')
unit_sources += files(
  'c11_threads.cpp',
  'kafka_producer_test.cpp',
  'kafka_source_test.cpp',
  'properties_test.cpp',
  'time_merge_test.cpp',
)
system_sources += files('broker_access_test.cpp', 'broker_changes_test.cpp', 'broker_reading_test.cpp')
