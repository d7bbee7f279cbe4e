#include "driver/kernel/variant.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <utility>

#include "backends/c_interface.h"
#include "backends/report/render.h"
#include "driver/build.h"
#include "driver/data/memory.h"
#include "driver/kernel/session.h"
#include "driver/page.h"
#include "ir/half.h"
#include "ir/text.h"

namespace kc {
namespace {

/// A list that a call builds. It takes no memory from the heap unless the kernel has very many arguments.
template <class Item>
using ShortList = boost::container::small_vector<Item, 12>;

}  // namespace

Variant::Variant(const std::string& source, const CompileOptions& options, const InputShapes& shapes)
    : compilation_(compilation_of(source, options)) {
  KernelOptions front = kernel_options(compilation_.request);
  if (!shapes.empty()) {
    front.extents_of = [&](const InputDeclaration& input) {
      const auto found = shapes.find(input.name);
      return found == shapes.end() ? std::nullopt : std::optional(found->second);
    };
  }
  front.on_inferred = [&](const std::string& constant, int64_t value) { inferred_[constant] = value; };
  attempt(compilation_, [&] { graph_ = parse_kernel(compilation_, front).value_or(Graph()); });
  sizing_ = Sizing(graph_);
  describe_arguments();
}

void Variant::describe_arguments() {
  const std::vector<TensorRef>& tensors = sizing_.tensors();
  for (size_t t = 0; t < tensors.size(); ++t) {
    const Tensor& tensor = *tensors[t];
    if (tensor.replaces) {
      argument_of_.push_back(std::ranges::find(tensors, tensor.replaces) - tensors.begin());
      usual_.inputs[argument_of_.back()].inout = has_inout_ = true;
      continue;
    }
    argument_of_.push_back(tensor_of_.size());
    tensor_of_.push_back(t);
    (t < graph_.inputs.size() ? usual_.inputs : usual_.outputs)
        .push_back({tensor.name, std::string(element_name(tensor))});
    StridePlaces& places = stride_places_.emplace_back();
    for (int d = 0; d < tensor.rank(); ++d) {
      if (const std::optional<size_t> place = sizing_.stride_argument(t, d)) places.push_back(*place);
    }
  }
  usual_ = fit_at(sizing_.completed(std::vector<std::optional<int64_t>>(sizing_.variables().size())));
  for (size_t a = 0; a < usual_.count(); ++a)
    pointees_.emplace_back(pointee_of(usual_[a])).is_const = !usual_.writes(a);
}

void Variant::compile() {
  attempt(compilation_, [&] {
    program_ = compile_kernel(graph_, compilation_);
    if (!program_) return;
    require_memory(static_cast<double>(working_bytes()), "a call, beside its arguments,");
    code_ = program_->native_code();
    checked_code_ = program_->checked_code();
  });
}

Fit Variant::fit_at(std::vector<int64_t> sizes) const {
  const std::vector<Layout> layouts = sizing_.layouts(sizes);
  Fit fit{usual_.inputs, usual_.outputs, std::move(sizes)};
  auto tensor = tensor_of_.begin();
  for (std::vector<Parameter>* list : {&fit.inputs, &fit.outputs}) {
    for (Parameter& parameter : *list) {
      parameter.shape = layouts[*tensor++].shape;
      parameter.bytes = product_of(parameter.shape) * element_bytes(parameter.type);
    }
  }
  return fit;
}

Fit Variant::fit(std::span<const Shape> shapes) const {
  std::vector<Shape> of_tensors(argument_of_.size());
  for (size_t a = 0; a < shapes.size(); ++a) of_tensors[tensor_of_[a]] = shapes[a];
  std::vector<std::optional<int64_t>> known(sizing_.variables().size());
  sizing_.infer(of_tensors, known);
  std::vector<int64_t> sizes = sizing_.completed(known);
  if (const std::optional<std::string> refusal = sizing_.refusal(sizes)) throw ArgumentError(*refusal);
  return fit_at(std::move(sizes));
}

std::vector<std::string> Variant::size_names() const {
  std::vector<std::string> names;
  for (const Expr& size : sizing_.variables()) names.push_back(size->name);
  return names;
}

void Variant::check(std::span<const Pointee> given) const {
  check_count(pointees_.size(), given.size());
  for (size_t a = 0; a < given.size(); ++a) check_pointee(usual_[a], pointees_[a], given[a]);
}

void Variant::run(std::span<void* const> arguments, std::span<const int64_t> sizes) {
  if (checked_code_ && arguments.size() == tensor_of_.size() && sizes.size() == usual_.sizes.size()) {
    const auto status = static_cast<Status>(has_inout_ ? run_with_inouts(arguments, sizes)
                                                       : checked_code_(arguments.data(), sizes.data()));
    if (status == Status::Done) return;
    if (status == Status::OutOfMemory) throw std::bad_alloc();
  }
  run_or_explain(arguments, sizes);
}

[[gnu::noinline]] int Variant::run_with_inouts(std::span<void* const> arguments, std::span<const int64_t> sizes) const {
  ShortList<void*> pointers;
  for (const size_t a : argument_of_) pointers.push_back(arguments[a]);
  return checked_code_(pointers.data(), sizes.data());
}

[[gnu::noinline]] void Variant::run_or_explain(std::span<void* const> arguments, std::span<const int64_t> sizes) {
  check_count(tensor_of_.size(), arguments.size());
  if (sizes.size() != usual_.sizes.size()) {
    throw ArgumentError(
        fmt::format("the kernel takes the sizes {{{}}}, and was given {}", join(size_names(), ", "), sizes.size()));
  }
  if (const std::optional<std::string> refusal = sizing_.refusal(sizes)) throw ArgumentError(*refusal);
  std::vector<Layout> layouts = sizing_.layouts(sizes);
  std::vector<ArrayView> views;
  for (size_t a = 0; a < arguments.size(); ++a) {
    Layout& layout = layouts[tensor_of_[a]];
    for (int64_t& stride : layout.strides) stride *= element_bytes(usual_[a].type);
    views.push_back({arguments[a], usual_[a].type, layout.shape, layout.strides});
  }
  run(fit_at({sizes.begin(), sizes.end()}), views);
}

bool Variant::takes(size_t argument, const Placement& placement) const {
  return placement.packing != Packing::Other && placement.strides <= stride_places_[argument].size();
}

void Variant::run(const Fit& fit, std::span<const ArrayView> arguments) {
  ShortList<Placement> placements;
  for (size_t a = 0; a < arguments.size(); ++a) {
    const Placement placement = placement_of(arguments[a]);
    if (!takes(a, placement)) return run_on_copies(fit, arguments);
    for (size_t b = 0; b < a; ++b) {
      if (placement.meets(placements[b]) && (fit.writes(a) || fit.writes(b))) return run_on_copies(fit, arguments);
    }
    placements.push_back(placement);
  }
  run_in_place(fit, arguments);
}

void Variant::run_on_copies(const Fit& fit, std::span<const ArrayView> arguments) {
  std::vector<Placement> placements;
  std::ranges::transform(arguments, std::back_inserter(placements), placement_of);
  std::vector<ArrayView> moved(arguments.begin(), arguments.end());
  std::vector<std::unique_ptr<std::byte[]>> copies(arguments.size());
  for (size_t a = 0; a < arguments.size(); ++a) {
    if (fit.writes(a) && overlaps_itself(arguments[a])) {
      throw ArgumentError(fmt::format("'{}' is written, and some of its elements share their memory", fit[a].name));
    }
    bool needs_copy = !takes(a, placements[a]);
    for (size_t b = 0; b < arguments.size(); ++b) {
      if (b == a || !fit.writes(b) || !placements[a].meets(placements[b])) continue;
      if (!fit.writes(a)) {
        needs_copy = needs_copy || takes(b, placements[b]);
      } else if (a < b && have_common_bytes({arguments[a], arguments[b]})) {
        throw ArgumentError(fmt::format("'{}' overlaps '{}', and the kernel writes both", fit[a].name, fit[b].name));
      }
    }
    if (!needs_copy) continue;
    copies[a] = std::make_unique_for_overwrite<std::byte[]>(fit[a].bytes);
    if (a < fit.inputs.size()) pack(arguments[a], copies[a].get());
    moved[a].data = copies[a].get();
    moved[a].strides = {};
  }
  run_in_place(fit, moved);
  for (size_t a = 0; a < arguments.size(); ++a) {
    if (copies[a] && fit.writes(a)) unpack(copies[a].get(), arguments[a]);
  }
}

void Variant::run_in_place(const Fit& fit, std::span<const ArrayView> arguments) {
  ShortList<void*> pointers;
  for (const size_t a : argument_of_) pointers.push_back(arguments[a].data);
  ShortList<int64_t> sizes(fit.sizes.begin(), fit.sizes.end());
  for (size_t a = 0; a < arguments.size(); ++a) {
    if (stride_places_[a].empty()) continue;
    ShortList<int64_t> strides(arguments[a].shape.size());
    element_strides(arguments[a], {strides.data(), strides.size()});
    for (size_t d = 0; d < stride_places_[a].size(); ++d) sizes[stride_places_[a][d]] = strides[d];
  }
  if (code_) {
    if (code_(pointers.data(), sizes.data()) != 0) throw std::bad_alloc();
    return;
  }
  const std::lock_guard lock(using_program_);
  program_->set_sizes({sizes.data(), sizes.size()});
  attempt(compilation_, [&] { program_->run({pointers.data(), pointers.size()}); });
}

Report Variant::summary() {
  const DefaultFloatMode mode;
  const std::lock_guard lock(using_program_);
  return program_->report(Detail::Summary);
}

std::string Variant::report() {
  const DefaultFloatMode mode;
  const std::lock_guard lock(using_program_);
  // For a page, a program gives listings in place of its plan.
  const Format format = std::exchange(compilation_.request.format, Format::Text);
  const Report report = full_report(*program_, compilation_, Detail::Everything);
  compilation_.request.format = format;
  return render_text(report, true, false);
}

std::string Variant::page() {
  const std::lock_guard lock(using_program_);
  if (compilation_.request.format != Format::Html) throw KernelError("a page needs the option 'page'");
  std::string page;
  attempt(compilation_,
          [&] { page = page_of(full_report(*program_, compilation_, Detail::Everything), compilation_.sources); });
  return page;
}

}  // namespace kc
