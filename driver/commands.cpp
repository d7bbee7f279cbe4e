#include "driver/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "backends/report/render.h"
#include "driver/job.h"
#include "runtime/host/runtime.h"

namespace kc {
namespace {

/// Beyond these, Graphviz takes long and a browser is slow to show a listing.
constexpr size_t most_drawn_vertices = 400;
constexpr size_t most_listing_bytes = 300 << 10;

void shorten(std::string& text) {
  if (text.size() > most_listing_bytes)
    text = text.substr(0, text.rfind('\n', most_listing_bytes) + 1) + "... cut short here\n";
}

std::string page_of(Report report, const Sources& sources) {
  for (PassRecord& pass : report.passes) shorten(pass.dump);
  for (Listing& listing : report.code) {
    shorten(listing.text);
    listing.origins.resize(std::min<size_t>(listing.origins.size(), std::ranges::count(listing.text, '\n') + 1));
  }
  const size_t vertices = report.dataflow.vertices.size();
  const bool drawn = vertices > 0 && vertices <= most_drawn_vertices;
  return render_page(report, sources, drawn ? run_process({"dot", "-Tsvg"}, render_dot(report.dataflow)).out : "");
}

std::string report_of(Job& job, const Console& console) {
  const Request& request = job.compilation().request;
  switch (request.format) {
    case Format::Text:
      return render_text(job.report(Detail::Summary), request.command == Command::Compile, console.has_colour());
    case Format::Json: return render_json(job.report(Detail::Summary));
    case Format::Html: return page_of(job.report(Detail::Everything), job.compilation().sources);
    case Format::Dot: return render_dot(job.report(Detail::Everything).dataflow);
    case Format::Trace: return render_trace(job.report(Detail::Everything));
  }
  return "";
}

std::string dumps_of(const Compilation& compilation) {
  const std::string& wanted = compilation.request.dump_after;
  std::string text;
  for (const PassRecord& pass : compilation.passes) {
    if (wanted == "all") text += fmt::format("// after {}\n", pass.name);
    text += pass.dump;
  }
  return text;
}

void require_known_pass(const Compilation& compilation) {
  const std::string& wanted = compilation.request.dump_after;
  if (wanted == "all" || std::ranges::count(compilation.passes, wanted, &PassRecord::name) > 0) return;
  std::string names;
  for (const PassRecord& pass : compilation.passes) {
    if (names.find(" " + pass.name + ",") == std::string::npos) names += " " + pass.name + ",";
  }
  throw UsageError(fmt::format("--dump-after takes{} or all, and not '{}'", names, wanted));
}

/// Runs `steps`, with whatever fault of the user's ends them added to the job's diagnostics.
void attempt(Job& job, const std::function<void()>& steps) {
  try {
    steps();
  } catch (const Error& error) {
    job.compilation().diagnostics.add(error.diagnostic);
  } catch (const std::bad_alloc&) {
    job.compilation().diagnostics.error("out-of-memory", {}, "there is too little memory for this");
  }
}

void print_whole(const Console& console, const std::string& text) {
  console.print(text);
  // A reader such as `head` may have seen enough.
  if ((std::fflush(console.out) != 0 || std::ferror(console.out) != 0) && errno != EPIPE) {
    throw Error({.code = "cannot-write", .message = fmt::format("cannot write the report: {}", std::strerror(errno))});
  }
}

void carry_out(Job& job, const Console& console) {
  const Compilation& compilation = job.compilation();
  const Request& request = compilation.request;
  if (request.command == Command::Check) return job.check_source();
  job.compile();
  if (!job.has_program()) return;
  if (!compilation.diagnostics.has_errors()) {
    if (request.command == Command::Run) job.run();
    if (request.command == Command::Bench) job.benchmark();
  }
  PendingFiles files;
  if (!compilation.diagnostics.has_errors()) job.add_files(files);
  if (!request.dump_after.empty() && !compilation.diagnostics.has_errors()) require_known_pass(compilation);
  print_whole(console, request.dump_after.empty() ? report_of(job, console) : dumps_of(compilation));
  if (!compilation.diagnostics.has_errors()) files.commit();
}

Request request_at(Request request, const std::vector<SweepAxis>& axes, const std::vector<std::string>& values) {
  for (size_t a = 0; a < axes.size(); ++a) {
    switch (axes[a].kind) {
      case SweepAxis::Kind::Constant: request.defines.push_back({axes[a].name, values[a]}); break;
      case SweepAxis::Kind::Option: request.options[axes[a].name] = {values[a]}; break;
      case SweepAxis::Kind::Threads: request.threads = std::stoi(values[a]); break;
    }
  }
  return request;
}

std::vector<Sweep::Point> combinations(const std::vector<SweepAxis>& axes) {
  std::vector<Sweep::Point> points(1);
  for (const SweepAxis& axis : axes) {
    std::vector<Sweep::Point> longer;
    for (const Sweep::Point& point : points) {
      for (const std::string& value : axis.values) longer.emplace_back(point).values.push_back(value);
    }
    points = std::move(longer);
  }
  return points;
}

/// Returns the diagnostics of a point that was refused.
std::string measure(Sweep::Point& point, const Request& request, const Console& console) {
  kc_set_threads(request.threads);
  Job job(request, console);
  const Compilation& compilation = job.compilation();
  attempt(job, [&] {
    job.compile();
    if (!compilation.diagnostics.has_errors()) job.benchmark();
    if (compilation.diagnostics.has_errors()) return;
    const Report report = job.report(Detail::Summary);
    point.cycles = report.cycles;
    point.seconds = report.seconds;
    if (report.roofline && report.seconds) point.share_of_limit = limit_seconds(*report.roofline) / *report.seconds;
  });
  const auto fault = std::ranges::find(compilation.diagnostics.all(), Severity::Error, &Diagnostic::severity);
  if (fault == compilation.diagnostics.all().end()) return "";
  point.refusal = "error[" + fault->code + "]";
  return render(*fault, compilation.sources);
}

}  // namespace

int perform(const Request& request, const Console& console) {
  kc_set_threads(request.threads);
  Job job(request, console);
  const Compilation& compilation = job.compilation();
  try {
    attempt(job, [&] { carry_out(job, console); });
  } catch (const std::logic_error&) {
    if (!request.dump_after.empty()) console.print(dumps_of(compilation));  // To see what a verifier objected to.
    throw;
  }
  for (const Diagnostic& diagnostic : compilation.diagnostics.all())
    console.complain(render(diagnostic, compilation.sources));
  return compilation.diagnostics.has_errors() ? 1 : 0;
}

int perform_sweep(const Request& request, const std::vector<SweepAxis>& axes, const Console& console) {
  if (request.format == Format::Dot || request.format == Format::Trace)
    throw UsageError("a sweep is shown as text, json or html");
  Sweep sweep{.title = fmt::format("{} on {}", request.file, request.target), .points = combinations(axes)};
  for (const SweepAxis& axis : axes) sweep.settings.push_back(axis.name);
  sweep.constants = std::ranges::count(axes, SweepAxis::Kind::Constant, &SweepAxis::kind);
  for (const Sweep::Point& point : sweep.points) check_options(request_at(request, axes, point.values));
  std::string faults;
  for (size_t p = 0; p < sweep.points.size(); ++p) {
    if (console.shows_progress()) console.complain(fmt::format("\r{} of {}", p + 1, sweep.points.size()));
    const std::string fault = measure(sweep.points[p], request_at(request, axes, sweep.points[p].values), console);
    if (faults.find(fault) == std::string::npos) faults += fault;
  }
  if (console.shows_progress()) console.complain("\r\033[K");
  print_whole(console, request.format == Format::Text   ? render_text(sweep, console.has_colour())
                       : request.format == Format::Json ? render_json(sweep)
                                                        : render_page(sweep));
  console.complain(faults);
  return faults.empty() ? 0 : 1;
}

}  // namespace kc
