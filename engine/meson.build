library_sources += files('support/crc32c.cpp')
