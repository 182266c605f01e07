unit_sources += files('ev_test.cpp', 'recovery_test.cpp', 'restart_test.cpp')
system_sources += files('faulty_disk.cpp', 'soak_test.cpp')
