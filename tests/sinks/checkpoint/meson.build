unit_sources += files('ev_test.cpp')
