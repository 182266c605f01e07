unit_sources += files('bundle_test.cpp', 'model_dir_test.cpp')
