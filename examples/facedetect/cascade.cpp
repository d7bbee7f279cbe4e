#include "examples/facedetect/cascade.h"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>
#include <stdexcept>

namespace facedetect {
namespace {

constexpr int max_window = 96;
constexpr size_t max_stage_stumps = 4096;

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

/// Any number of them if `count` is 0.
std::vector<double> numbers(const pugi::xml_node& node, const char* what, size_t count = 0) {
  std::istringstream text(node.child_value());
  std::vector<double> all;
  for (double number = 0; text >> number;) all.push_back(number);
  require(text.eof() && (count == 0 || all.size() == count), std::string(what) + " is missing or malformed");
  return all;
}

double number(const pugi::xml_node& parent, const char* name) { return numbers(parent.child(name), name, 1)[0]; }

void set_window(Cascade& cascade, double width, double height) {
  require(width >= 3 && height >= 3 && width <= max_window && height <= max_window,
          "its window is not from 3 to " + std::to_string(max_window) + " pixels each way");
  cascade.width = static_cast<int>(width);
  cascade.height = static_cast<int>(height);
}

Stump stump_of(const pugi::xml_node& feature, const Cascade& cascade, double threshold, double below, double above) {
  require(feature.child("tilted").text().as_int() == 0, "it has tilted features, and only upright ones are supported");
  Stump stump{{}, {}, static_cast<float>(threshold), static_cast<float>(below), static_cast<float>(above)};
  for (const pugi::xml_node& rectangle : feature.child("rects").children("_")) {
    const std::vector<double> n = numbers(rectangle, "a rectangle", 5);
    require(std::min({n[0], n[1], n[2], n[3]}) >= 0 && n[0] + n[2] <= cascade.width && n[1] + n[3] <= cascade.height,
            "a rectangle lies outside the window");
    stump.rectangles.push_back(
        {static_cast<int>(n[0]), static_cast<int>(n[1]), static_cast<int>(n[2]), static_cast<int>(n[3])});
    stump.weights.push_back(static_cast<float>(n[4]));
  }
  require(!stump.rectangles.empty() && stump.rectangles.size() <= 3, "a feature does not have one to three rectangles");
  return stump;
}

constexpr const char* has_trees = "its classifiers are trees, and only stumps are supported";

Cascade read_current_format(const pugi::xml_node& root) {
  require(std::string(root.child_value("featureType")).find("HAAR") != std::string::npos,
          "it is no cascade of Haar features");
  Cascade cascade;
  set_window(cascade, number(root, "width"), number(root, "height"));
  const auto listed = root.child("features").children("_");
  const std::vector<pugi::xml_node> features(listed.begin(), listed.end());
  for (const pugi::xml_node& stage : root.child("stages").children("_")) {
    cascade.stages.push_back({{}, static_cast<float>(number(stage, "stageThreshold"))});
    for (const pugi::xml_node& classifier : stage.child("weakClassifiers").children("_")) {
      const std::vector<double> votes = numbers(classifier.child("leafValues"), "leafValues");
      require(votes.size() <= 2, has_trees);
      const std::vector<double> node = numbers(classifier.child("internalNodes"), "internalNodes", 4);
      require(votes.size() == 2 && node[2] >= 0 && node[2] < static_cast<double>(features.size()),
              "a stump lacks its votes or its feature");
      cascade.stages.back().stumps.push_back(
          stump_of(features[static_cast<size_t>(node[2])], cascade, node[3], votes[0], votes[1]));
    }
  }
  return cascade;
}

Cascade read_old_format(const pugi::xml_node& root) {
  Cascade cascade;
  const std::vector<double> size = numbers(root.child("size"), "size", 2);
  set_window(cascade, size[0], size[1]);
  for (const pugi::xml_node& stage : root.child("stages").children("_")) {
    require(stage.child("next").text().as_int(-1) == -1, "its stages form a tree, and only a chain is supported");
    cascade.stages.push_back({{}, static_cast<float>(number(stage, "stage_threshold"))});
    for (const pugi::xml_node& tree : stage.child("trees").children("_")) {
      const pugi::xml_node node = tree.child("_");
      require(node.next_sibling("_").empty(), has_trees);
      cascade.stages.back().stumps.push_back(stump_of(node.child("feature"), cascade, number(node, "threshold"),
                                                      number(node, "left_val"), number(node, "right_val")));
    }
  }
  return cascade;
}

}  // namespace

Cascade read_cascade(const std::string& path) {
  try {
    pugi::xml_document document;
    const pugi::xml_parse_result parsed = document.load_file(path.c_str());
    require(parsed, parsed.description());
    const pugi::xml_node root = document.child("opencv_storage").first_child();
    Cascade cascade = root.child("size").empty() ? read_current_format(root) : read_old_format(root);
    require(!cascade.stages.empty(), "it has no stages");
    for (const Stage& stage : cascade.stages) {
      require(!stage.stumps.empty() && stage.stumps.size() <= max_stage_stumps,
              "a stage does not have from 1 to " + std::to_string(max_stage_stumps) + " stumps");
    }
    return cascade;
  } catch (const std::invalid_argument& fault) {
    throw std::runtime_error("cannot use the cascade '" + path + "': " + fault.what());
  }
}

}  // namespace facedetect
