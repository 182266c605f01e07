library_sources += files(
  'bookmark.cpp',
  'client.cpp',
  'consumer.cpp',
  'embedded_cluster.cpp',
  'kafka_producer.cpp',
  'kafka_source.cpp',
  'partition_reader.cpp',
  'partition_tail.cpp',
  'properties.cpp',
  'reporter.cpp',
  'topic_state.cpp',
  'topic_watcher.cpp',
)
