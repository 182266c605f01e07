unit_sources += files('bounded_jobs_test.cpp', 'bounds_test.cpp', 'table_set_test.cpp')
