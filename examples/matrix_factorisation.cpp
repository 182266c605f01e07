// Matrix factorisation on two EmbeddingTables: a rating is the dot product of a user's row and a
// film's. Give it a directory, and it saves the tables there.

#include <freshet/embedding_table.h>

#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

namespace {

constexpr std::size_t kWidth = 8;
constexpr std::size_t kBatch = 256;

struct Ratings {
  std::vector<std::int64_t> users;
  std::vector<std::int64_t> films;
  std::vector<float> values;
};

// Users and films lie on a circle, and users like what is near them. The model has to find that.
Ratings draw_ratings(std::mt19937& random) {
  Ratings ratings;
  for (std::size_t i = 0; i < kBatch; ++i) {
    const std::int64_t user = ratings.users.emplace_back(random() % 1000);
    const std::int64_t film = ratings.films.emplace_back(random() % 300);
    ratings.values.push_back(static_cast<float>(2 * std::cos(user - film)));
  }
  return ratings;
}

struct Batch {
  Ratings ratings;
  std::vector<float> user_rows = std::vector<float>(kBatch * kWidth);
  std::vector<float> film_rows = std::vector<float>(kBatch * kWidth);

  [[nodiscard]] float error(std::size_t i) const {
    const float* user = &user_rows[i * kWidth];
    return std::inner_product(user, user + kWidth, &film_rows[i * kWidth], -ratings.values[i]);
  }
};

void learn(Batch batch, freshet::EmbeddingTable& users, freshet::EmbeddingTable& films) {
  users.look_up_for_training(batch.ratings.users, batch.user_rows);
  films.look_up_for_training(batch.ratings.films, batch.film_rows);
  std::vector<float> user_gradients;
  std::vector<float> film_gradients;
  for (std::size_t i = 0; i < kBatch; ++i) {
    const float slope = 2 * batch.error(i);
    for (std::size_t j = i * kWidth; j < (i + 1) * kWidth; ++j) {
      user_gradients.push_back(slope * batch.film_rows[j]);
      film_gradients.push_back(slope * batch.user_rows[j]);
    }
  }
  users.apply_gradients(batch.ratings.users, user_gradients);
  films.apply_gradients(batch.ratings.films, film_gradients);
  users.advance_step();
}

// Readers would let another thread do this while the tables learn.
double root_mean_square_error(Batch batch, freshet::EmbeddingReader users,
                              freshet::EmbeddingReader films) {
  users.look_up(batch.ratings.users, batch.user_rows);
  films.look_up(batch.ratings.films, batch.film_rows);
  double sum = 0;
  for (std::size_t i = 0; i < kBatch; ++i) sum += std::pow(batch.error(i), 2);
  return std::sqrt(sum / kBatch);
}

}  // namespace

int main(int argc, char** argv) try {
  const freshet::Optimizer adagrad{.learning_rate = 0.2F};
  // A user gets a row at the third rating, and loses it after 200 batches without one.
  freshet::EmbeddingTable users({.name = "users",
                                 .width = kWidth,
                                 .optimizer = adagrad,
                                 .filter_freq = 3,
                                 .steps_to_live = 200});
  freshet::EmbeddingTable films({.name = "films", .width = kWidth, .optimizer = adagrad});

  std::mt19937 random(1);
  const Batch held_out{draw_ratings(random)};
  const double before = root_mean_square_error(held_out, users.reader(), films.reader());
  for (int step = 0; step < 500; ++step) learn({draw_ratings(random)}, users, films);
  const double after = root_mean_square_error(held_out, users.reader(), films.reader());
  std::cout << users.size().keys << " users and " << films.size().keys
            << " films; the error fell from " << before << " to " << after << "\n";

  if (argc > 1) {
    users.save(std::filesystem::path(argv[1]) / "users");
    films.save(std::filesystem::path(argv[1]) / "films");
  }
  return after < before / 10 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
