#include "dt2/commands/convert.hpp"

#include <fmt/ostream.h>

#include <algorithm>
#include <deque>

#include "dt2/commands/stats.hpp"
#include "dt2/formats/reduce.hpp"
#include "dt2/io/outputs.hpp"

namespace dt2 {
namespace {

/// The files in `--out` that would be replaced, or be taken for a part of the new data set.
std::vector<fs::path> older_data_files(const convert_options& options) {
  std::error_code ignored;
  if (options.out.empty() || (fs::exists(options.out, ignored) && !fs::is_directory(options.out))) {
    reject(options.out.string(), "--out must name a folder");
  }
  if (fs::equivalent(options.out, options.data.path, ignored)) {
    reject(options.out.string(), "--out must be another folder than DATA");
  }
  std::vector<fs::path> files;
  for (const char* name : {"train.jsonl", "val.jsonl", "test.jsonl", "all.jsonl", "vocabulary.json"}) {
    if (fs::exists(fs::symlink_status(options.out / name, ignored))) files.push_back(options.out / name);
  }
  if (!files.empty() && !options.overwrite) {
    reject(files.front().string(), "exists; choose another --out, or replace that data set with --overwrite");
  }
  return files;
}

class_reduction reduction_of(const fs::path& aliases, std::size_t top) {
  return {aliases.empty() ? alias_list() : alias_list(aliases), top};
}

}  // namespace

void run_convert(const convert_options& options, std::ostream& out) {
  const std::vector<fs::path> older = older_data_files(options);
  const class_reduction entities = reduction_of(options.entity_aliases, options.top_entities);
  const class_reduction predicates = reduction_of(options.predicate_aliases, options.top_predicates);
  dataset data = load_dataset(options.data);
  protect_inputs(older, data.splits.front().inputs);
  protect_inputs(older, std::array{options.entity_aliases, options.predicate_aliases});
  if (entities.top + predicates.top + entities.aliases.entries().size() + predicates.aliases.entries().size() > 0) {
    reduce_classes(data, entities, predicates);
  }

  // No file takes its name until all are written, and none of an older data set stays beside them.
  std::deque<scene_writer> writers;
  std::vector<fs::path> written{options.out / "vocabulary.json"};
  for (data_split& split : data.splits) {
    const fs::path& file = written.emplace_back(options.out / (split.name + ".jsonl"));
    lead_to_images(split, file);
    scene_writer& writer = writers.emplace_back(file, data.names);
    for (const scene& image : split.scenes) writer.write(image);
  }
  write_vocabulary(written.front(), data.names);
  for (scene_writer& writer : writers) writer.commit();
  for (const fs::path& file : older) {
    if (std::ranges::find(written, file) == written.end()) fs::remove(file);
  }

  print_sizes(out, data);
  fmt::print(out, "\nEntity classes: {}. Predicates: {}.\n", data.names.entities.size(), data.names.predicates.size());
  print_repairs(out, data);
}

}  // namespace dt2
