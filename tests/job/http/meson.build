support_sources += files('client.cpp')
unit_sources += files('endpoint_test.cpp', 'job_metrics_test.cpp', 'predict_test.cpp')
system_sources += files('listening_test.cpp', 'watching_test.cpp')
