library_sources += files(
  'pipeline.cpp',
  'quality.cpp',
  'record_batch.cpp',
  'stream_clock.cpp',
  'tally.cpp',
  'timekeeper.cpp',
)
