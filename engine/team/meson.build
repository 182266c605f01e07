library_sources += files('ledger.cpp', 'linear_exchange.cpp', 'lockstep.cpp', 'row_exchange.cpp', 'whole_batch.cpp')
