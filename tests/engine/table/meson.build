unit_sources += files('table_set_test.cpp')
