unit_sources += files('predictor_test.cpp', 'warm_start_test.cpp')
system_sources += files('predictor_allocation_test.cpp')
system_sources += files('cli/easyrec_configs_test.cpp', 'cli/evaluation_test.cpp', 'cli/warm_start_kafka_test.cpp')
