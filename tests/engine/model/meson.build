unit_sources += files('example_rows_test.cpp', 'lane_job_test.cpp', 'lane_model_test.cpp')
system_sources += files('baselines_test.cpp')
