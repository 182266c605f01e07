support_sources += files('../../support/thread_team.cpp')
unit_sources += files(
  'ev_test.cpp',
  'recovery_test.cpp',
  'restart_test.cpp',
  'shards_test.cpp',
  'team_job_test.cpp',
)
system_sources += files('faulty_disk.cpp', 'soak_test.cpp')
