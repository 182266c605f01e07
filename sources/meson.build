library_sources += files('record_batch.cpp')
subdir('kafka')
