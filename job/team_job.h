#pragma once

// A job that is one rank of a team. Only the program makes these.

#include "engine/team/team.h"
#include "freshet/job.h"
#include "sinks/checkpoint/checkpoint.h"

namespace freshet {

// All ranks call it together, with the same config. The team may be null, and must outlive the job.
// A stop of any rank stops them all. Only the first has sinks and the figures of the whole job.
// After a failure, end the process: the other ranks may be waiting for this one.
Job open_team_job(const Config& config, JobOptions options, Team* team);

// Throws ConfigError for what only one process can do.
void check_fit_for_team(const Settings& settings, std::size_t ranks);

// Checkpoint::open_latest(), with the same one on every rank. The team may be null.
std::optional<Checkpoint> open_latest_together(const std::string& model_dir, Team* team);

// Gives this rank its part of each batch. Of a Kafka topic, `input` reads only its own partitions.
std::unique_ptr<Source> make_team_input(std::shared_ptr<Source> input, const Settings& settings,
                                        Shard shard);

// Adds the keys, lag and health of all ranks to the first one's figures. It is collective.
void gather_metrics(Team& team, const Source& source, Metrics& metrics);

}  // namespace freshet
