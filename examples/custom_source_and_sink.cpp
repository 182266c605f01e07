// A source that reads a table of the host's own, and a sink that audits the predictions. The job
// keeps the source's position in its checkpoints, so a second run reads only the new rows.

#include <freshet/job.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr const char* kConfig = R"(
data_config {
  label_fields: "late"
  input_fields { input_name: "late" input_type: INT32 }
  input_fields { input_name: "courier" }
}
feature_config { features { feature_type: IdFeature input_names: "courier" } }
model_config { model_class: "Linear" }
)";

struct Delivery {
  std::string late;
  std::string courier;
};

class DeliverySource : public freshet::Source {
 public:
  explicit DeliverySource(const std::vector<Delivery>& table) : table_(table) {}

  void open(freshet::Positions& positions, const freshet::Logger& /*log*/) override {
    if (positions.contains(kStream)) next_ = positions.at(kStream).offset;
  }

  bool read(freshet::RecordBatch& batch, std::chrono::milliseconds /*max_wait*/) override {
    for (; next_ < std::ssize(table_) && !batch.full(); ++next_) {
      batch.add(table_[next_].late + "," + table_[next_].courier, {.offset = next_});
    }
    batch.advance(kStream, {.offset = next_, .check = ""});
    return next_ < std::ssize(table_);
  }

 private:
  static constexpr const char* kStream = "deliveries";

  const std::vector<Delivery>& table_;
  std::int64_t next_ = 0;
};

struct Audit : freshet::Sink {
  void write(std::span<const freshet::Outcome> outcomes) override {
    for (const freshet::Outcome& outcome : outcomes) {
      if (!outcome.rejection.empty()) {
        std::cout << "row " << outcome.info.offset << ": " << outcome.rejection << '\n';
        ++rejected;
      } else if ((outcome.prediction > 0.5F) == (outcome.label == 1)) {
        ++right;  // The prediction was made before the row was learned.
      }
    }
  }
  void on_checkpoint(const freshet::CheckpointInfo& checkpoint) override {
    durable_examples = checkpoint.examples;
  }

  int right = 0;
  int rejected = 0;
  std::uint64_t durable_examples = 0;
};

std::shared_ptr<Audit> learn(const std::vector<Delivery>& table, const std::string& model_dir) {
  auto audit = std::make_shared<Audit>();
  auto job =
      freshet::Job::open(freshet::Config::from_text(kConfig).set_model_dir(model_dir),
                         {.source = std::make_shared<DeliverySource>(table), .sinks = {audit}});
  job.start();
  job.wait();
  std::cout << audit->right << " right, " << audit->durable_examples << " durable in all\n";
  return audit;
}

bool run(const std::string& model_dir) {
  std::vector<Delivery> table;
  const auto deliver = [&](int days) {
    for (int day = 0; day < days; ++day) table.insert(table.end(), {{"1", "snail"}, {"0", "hare"}});
  };
  deliver(500);
  learn(table, model_dir);

  deliver(100);
  table.push_back({"perhaps", "hare"});
  const auto audit = learn(table, model_dir);
  return audit->right == 200 && audit->rejected == 1 && audit->durable_examples == 1200;
}

}  // namespace

int main() try {
  const auto model_dir =
      std::filesystem::temp_directory_path() / ("deliveries-" + std::to_string(getpid()));
  const bool learned = run(model_dir);
  std::filesystem::remove_all(model_dir);
  return learned ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
