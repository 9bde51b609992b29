#include <algorithm>
#include <cmath>
#include <map>

#include "dt2/io/json.hpp"
#include "dt2/io/progress.hpp"
#include "dt2/signals/cache.hpp"
#include "dt2/signals/encoder.hpp"
#include "dt2/signals/model_file.hpp"
#include "dt2/signals/wording.hpp"

namespace dt2::signals {
namespace {

/// Pairs share sentences only within a chunk, and a run that is killed loses one.
constexpr std::size_t pairs_per_chunk = 4096;

tokens concatenated(std::initializer_list<tokens> parts) {
  tokens all;
  for (const tokens& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// Sums of the log-probabilities of tokens at places in sentences. A sentence is run once, however many sums read it.
class likelihood_sums {
 public:
  explicit likelihood_sums(std::size_t count) : count_(count) {}

  /// Adds to `sum`, times `sign`, the log-probability of `answer` in the outputs for `sentence` from `position` on.
  void add(std::size_t sum, const tokens& sentence, std::size_t position, const tokens& answer, float sign = 1) {
    auto& places = asked_[sentence];
    for (const token id : answer) places[position++].push_back({sum, id, sign});
  }

  std::vector<double> evaluate(const onnx::session& model) const {
    std::vector<tokens> sentences;
    sentences.reserve(asked_.size());
    for (const auto& [sentence, places] : asked_) sentences.push_back(sentence);
    std::vector<double> sums(count_);
    std::optional<progress> bar;
    for_each_batch(model, sentences, [&](std::span<const std::size_t> batch, const onnx::named_tensors& inputs) {
      const onnx::tensor logits = model.run(inputs, {"logits"})[0];
      logits.require_shape({std::ssize(batch), std::ssize(sentences[batch[0]]), -1});
      for (std::size_t row = 0; row < batch.size(); ++row) {
        for (const auto& [position, terms] : asked_.at(sentences[batch[row]])) {
          add_terms(logits, row * logits.extents[1] + position, terms, sums);
        }
      }
      if (!bar) bar.emplace("Scoring sentences", sentences.size());
      bar->tick(std::ssize(batch));
    });
    return sums;
  }

 private:
  struct term {
    std::size_t sum = 0;
    token id = 0;
    float sign = 1;
  };

  static void add_terms(const onnx::tensor& logits, std::size_t place, std::span<const term> terms,
                        std::vector<double>& sums) {
    const std::int64_t words = logits.extents[2];
    const auto z = logits.values<float>().subspan(place * words, words);
    for (const term& each : terms) {
      if (each.id < 0 || each.id >= words) reject(logits.origin, "has no token ", each.id, ", which the tokenizer has");
    }
    const float peak = std::ranges::max(z);
    double total = 0;
    for (const float logit : z) total += std::exp(logit - peak);
    for (const term& each : terms) {
      sums[each.sum] += each.sign * (z[each.id] - peak - std::log(total));
      if (!std::isfinite(sums[each.sum])) reject(logits.origin, "holds a value that is not finite");
    }
  }

  std::size_t count_;
  std::map<tokens, std::map<std::size_t, std::vector<term>>> asked_;
};

/// Words "The SUBJECT is PREDICATE the OBJECT.", and asks how likely the two names are, given the predicate.
class sentence_writer {
 public:
  sentence_writer(const tokenizer& words, json::value config) : words_(words) {
    const word_list kinds = json::texts(json::member(config, "architectures"), "architectures");
    const std::string kind = kinds.empty() ? "" : kinds.front();
    if (kind.ends_with("ForMaskedLM")) {
      mask_ = words.mask();
      if (!mask_) json::fail("this is a masked model, but its tokenizer has neither [MASK] nor <mask>");
    } else if (!kind.ends_with("ForCausalLM") && !kind.ends_with("LMHeadModel")) {
      json::fail(json_quote(kind), " is neither a masked nor a causal language model");
    }
    if (!mask_ && opening_.empty()) opening_ = {json::integer(json::member(config, "bos_token_id"), "bos_token_id")};
  }

  tokens name(const std::string& text) const {
    tokens ids = words_.encode(" " + as_words(text));
    if (ids.size() > most_name_tokens) {
      reject(json_quote(text), "the name has ", ids.size(), " tokens, over the limit of ", most_name_tokens);
    }
    return ids;
  }

  void ask(likelihood_sums& sums, std::size_t sum, const tokens& subject, const tokens& predicate,
           const tokens& object) const {
    const tokens start = concatenated({opening_, first_article_});
    const tokens link = concatenated({is_, predicate, article_});
    const std::size_t link_at = start.size() + subject.size();
    if (mask_) {
      const tokens end = concatenated({stop_, words_.closing()});
      sums.add(sum, concatenated({start, tokens(subject.size(), *mask_), link, object, end}), start.size(), subject);
      sums.add(sum, concatenated({start, subject, link, tokens(object.size(), *mask_), end}), link_at + link.size(),
               object);
      return;
    }
    // By Bayes's rule, log P(subject | link) is log P(link | subject) - log P(link), up to a term without the link.
    // A causal model's output at a position is about the next token, so the last is never fed.
    tokens sentence = concatenated({start, subject, link, object});
    sentence.pop_back();
    sums.add(sum, sentence, link_at - 1, concatenated({link, object}));
    const tokens anything = concatenated({opening_, neutral_});
    sums.add(sum, concatenated({anything, link}), anything.size() - 1, link, -1);
  }

 private:
  using word_list = std::vector<std::string>;

  /// Three names and the words between them then fit in `most_tokens`.
  static constexpr std::size_t most_name_tokens = 22;

  tokenizer words_;
  std::optional<token> mask_;
  tokens opening_ = words_.opening();
  tokens first_article_ = words_.encode("The");
  tokens neutral_ = words_.encode("It");
  tokens is_ = words_.encode(" is");
  tokens article_ = words_.encode(" the");
  tokens stop_ = words_.encode(".");
};

}  // namespace

matrix language_scores(const std::string& model, std::span<const class_pair> pairs,
                       std::span<const std::string> predicates, const hub_options& options) {
  const tokenizer words(model, options);
  std::optional<sentence_writer> writer;
  const std::string config =
      read_model_file(model, "config.json", options, [&](json::value file) { writer.emplace(words, file); });
  lazy_graph graph(model, {"model.onnx", "decoder_model.onnx", "decoder_model_merged.onnx"}, options);
  const output_cache cache(options, "Scoring class pairs",
                           {config, words.digest(), graph.digest(), joined_key(predicates)}, pairs_per_chunk);
  std::vector<std::string> keys;
  for (const class_pair& pair : pairs) keys.push_back(joined_key(std::array{pair.subject, pair.object}));
  std::vector<tokens> links;
  for (const std::string& predicate : predicates) links.push_back(writer->name(predicate));

  return cache.rows(keys, [&](std::span<const std::size_t> chunk) {
    likelihood_sums sums(chunk.size() * links.size());
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      const tokens subject = writer->name(pairs[chunk[i]].subject);
      const tokens object = writer->name(pairs[chunk[i]].object);
      for (std::size_t p = 0; p < links.size(); ++p) writer->ask(sums, i * links.size() + p, subject, links[p], object);
    }
    const std::vector<double> scores = sums.evaluate(graph.session());
    std::vector<std::vector<float>> rows;
    for (auto row = scores.begin(); rows.size() < chunk.size(); row += std::ssize(links)) {
      rows.emplace_back(row, row + std::ssize(links));
    }
    return rows;
  });
}

}  // namespace dt2::signals
