#include "dt2/cli/cli.hpp"

#include <fmt/format.h>

namespace dt2 {

CLI::Validator between(double least, double most) {
  const std::string range = fmt::format("from {} to {}", least, most);
  const auto check = [=](const std::string& text) {
    double value = 0;
    if (!CLI::detail::lexical_cast(text, value)) return text + " is not a number";
    // CLI11 would read 010 as 8.
    if (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') return text + " has a leading zero";
    return value >= least && value <= most ? "" : text + " is not " + range;
  };
  return {check, ""};
}

void add_engine(CLI::App& command, engine_options& engine) {
  add_choice(command, "--device", engine.device,
             {{"auto", device::automatic}, {"cpu", device::cpu}, {"cuda", device::cuda}},
             "auto takes a GPU if there is one");
  add_choice(command, "--precision", engine.precision,
             {{"auto", precision::automatic}, {"fp32", precision::fp32}, {"bf16", precision::bf16}},
             "Of the ResNet; auto takes bf16 where the hardware has it");
}

void add_data(CLI::App& command, data_location& data, const std::string& name) {
  command.add_option(name, data.path, "A folder or a file, in any known format")->required();
  command.add_option("--images", data.images, "The folder of the images, if they are not with the data");
}

void add_task(CLI::App& command, std::optional<task>& target, fs::path& detections, const std::string& usual) {
  add_choice(command, "--task", target, {{"predcls", task::predcls}, {"sgcls", task::sgcls}, {"sgdet", task::sgdet}},
             "By default sgdet with --detections, sgcls if " + usual + ", and otherwise predcls");
  command.add_option("--detections", detections, "A scene file of a detector's boxes, labels and scores");
}

}  // namespace dt2
