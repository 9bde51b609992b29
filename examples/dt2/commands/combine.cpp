#include "dt2/commands/combine.hpp"

#include <fmt/format.h>

#include <ostream>

#include "dt2/io/error.hpp"
#include "dt2/io/npy.hpp"
#include "dt2/io/outputs.hpp"
#include "dt2/io/votes.hpp"
#include "lt/weak.hpp"

namespace dt2 {
namespace {

constexpr lt::index_t combined_values_limit = lt::index_t{1} << 32;

std::vector<lt::label_t> read_known_labels(const fs::path& path, const lt::weak::vote_matrix& votes) {
  if (path.empty()) return {};
  auto [shape, known] = npy_reader(path).labels();
  if (shape.empty() || shape[0] != votes.rows() || std::ssize(known) != votes.rows()) {
    reject(path.string(), "it needs one label for each of the ", votes.rows(), " rows of votes, -1 where unknown");
  }
  const auto beyond = std::ranges::find_if(known, [&](lt::label_t label) { return label >= votes.classes(); });
  if (beyond != known.end()) {
    reject(path.string(), "row ", beyond - known.begin(), " has the label ", *beyond, ", but there are ",
           votes.classes(), " classes; see --classes");
  }
  return std::move(known);
}

lt::weak::soft_labels combined_votes(const combine_options& options, const lt::weak::vote_matrix& votes,
                                     std::span<const lt::label_t> known, std::string& notes) {
  if (options.model == vote_model::majority) return lt::weak::majority_vote(votes);
  if (options.model == vote_model::standard) return lt::weak::combine(votes, {.prior = options.prior, .known = known});
  const lt::weak::factor_graph graph(votes, {.prior = options.prior});
  notes = graph.pairs().empty() ? "Correlated pairs: none" : "Correlated pairs:";
  for (const auto& [j, k] : graph.pairs()) notes += fmt::format(" {}-{}", j, k);
  notes += '\n';
  return graph.predict(votes);
}

}  // namespace

void run_combine(const combine_options& options, std::ostream& out) {
  require_replaceable({&options.out, 1}, options.overwrite, {{options.votes, options.known}});
  if (options.model == vote_model::majority && !options.prior.empty()) reject("--prior", "majority vote takes none");
  const lt::index_t classes = options.classes != 0 ? options.classes : std::ssize(options.prior);
  if (!options.prior.empty() && (std::ssize(options.prior) != classes || classes < 2)) {
    reject("--prior", "it needs a value for each class, but has ", options.prior.size());
  }
  lt::weak::vote_matrix votes = read_votes(options.votes, classes);
  if (votes.rows() * votes.classes() > combined_values_limit) {
    reject(options.votes.string(), votes.rows(), " rows of ", votes.classes(), " classes are over the limit of ",
           combined_values_limit, " probabilities");
  }
  if (options.confidence > 0) {
    if (!votes.gives_probabilities(0)) reject(options.votes.string(), "--confidence needs probabilities, not votes");
    votes = votes.confident(options.confidence);
  }
  const std::vector<lt::label_t> known = read_known_labels(options.known, votes);

  std::string notes;
  lt::weak::soft_labels labels = combined_votes(options, votes, known, notes);
  const auto estimates = options.quiet ? std::vector<double>() : lt::weak::estimated_accuracies(votes, labels);
  for (lt::index_t row = 0; row < std::ssize(known); ++row) {
    if (known[row] == lt::weak::abstain) continue;
    std::ranges::fill(labels[row], 0.0F);
    labels[row][known[row]] = 1;
  }
  write_npy(options.out, {labels.rows(), labels.classes()},
            std::span(labels.view().data, labels.rows() * labels.classes()));
  if (options.quiet) return;
  out << fmt::format("{} rows, {} functions, {} classes; figures are percentages\n", votes.rows(), votes.functions(),
                     votes.classes());
  print_analysis(out, lt::weak::analyse(votes, known), {}, estimates);
  out << notes;
}

}  // namespace dt2
