#pragma once

// Sources for the inputs that a config can name. The settings must outlive them.

#include <cstdint>
#include <memory>
#include <string>

#include "engine/config/settings.h"
#include "engine/formats/format.h"
#include "engine/table/shard.h"
#include "freshet/source.h"

namespace freshet {

std::unique_ptr<Source> make_file_input(const DataSettings& data, const std::string& patterns,
                                        Purpose purpose, std::uint64_t passes = 1);

// Checks the settings, and connects to nothing yet.
std::unique_ptr<Source> make_kafka_input(const KafkaSettings& kafka, bool until_end,
                                         Shard shard = {});

// Null if the config names none, and so the host pushes the records.
std::unique_ptr<Source> make_training_input(const Settings& settings, bool until_end, Shard shard);

}  // namespace freshet
