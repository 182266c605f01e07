#pragma once

// Pieces of config text that many tests join.

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace freshet::testing {

// A data_config that reads the rows of make_clicks(), with these further fields.
inline std::string click_data(std::string_view more) {
  return fmt::format(R"(
    data_config {{
      label_fields: "label" sample_weight: "weight" {}
      input_fields {{ input_name: "label" }}
      input_fields {{ input_name: "time" input_type: INT64 }}
      input_fields {{ input_name: "user" }}
      input_fields {{ input_name: "tags" }}
      input_fields {{ input_name: "price" input_type: FLOAT }}
      input_fields {{ input_name: "weight" input_type: FLOAT }}
    }}
  )",
                     more);
}

// At a constant rate. `more` goes inside the optimizer's block, and `beside` next to it.
inline std::string optimizer(std::string_view name, double rate, std::string_view more = "",
                             std::string_view beside = "") {
  return fmt::format(
      "\ntrain_config {{ optimizer_config {{ {} {}_optimizer {{ {} learning_rate {{ "
      "constant_learning_rate {{ learning_rate: {} }} }} }} }} }}\n",
      beside, name, more, rate);
}

}  // namespace freshet::testing
