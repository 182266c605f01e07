library_sources += files('ledger.cpp', 'lockstep.cpp', 'row_exchange.cpp', 'whole_batch.cpp')
