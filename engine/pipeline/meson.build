library_sources += files(
  'evaluator.cpp',
  'minibatcher.cpp',
  'pipeline.cpp',
  'quality.cpp',
  'record_batch.cpp',
  'stream_clock.cpp',
  'tally.cpp',
  'timekeeper.cpp',
)
