#include "backends/c_interface.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "ir/print.h"
#include "ir/text.h"

namespace kc {
namespace {

/// Keywords, and the names in standard headers that are not symbols of a library.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await co_return"
    " co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default delete do"
    " double dynamic_cast else enum errno explicit export extern false float for fpclassify friend goto if imaginary"
    " inline int isfinite isgreater isgreaterequal isless islessequal islessgreater isnormal isunordered jmp_buf linux"
    " long main math_errhandling mutable namespace new noexcept noreturn not not_eq nullptr offsetof operator or or_eq"
    " private protected public register reinterpret_cast requires restrict return short signbit signed sizeof static"
    " static_assert static_cast std stderr stdin stdout struct switch template this thread_local throw true try typedef"
    " typeid typename typeof union unix unsigned using va_arg va_copy va_end va_list va_start virtual void volatile"
    " while xor xor_eq alloca atexit at_quick_exit I NULL EOF NAN INFINITY FILE BUFSIZ EDOM ERANGE ";

bool is_reserved(const std::string& name) {
  return reserved_words.find(" " + name + " ") != std::string_view::npos || name.ends_with("_t") ||
         name.starts_with("__") || (name.size() > 1 && name[0] == '_' && std::isupper(name[1]) != 0);
}

bool is_exported_by(const char* library, const std::string& name) {
  void* handle = dlopen(library, RTLD_LAZY);
  if (!handle) return false;
  const bool found = dlsym(handle, name.c_str()) != nullptr;
  dlclose(handle);
  return found;
}

std::string c_parameter(const Tensor& tensor, bool input) {
  std::string type = c_type(tensor.element);
  if (input && is_scalar(tensor)) {
    type += tensor.complex ? " _Complex" : "";
  } else {
    type = (input ? "const " : "") + (tensor.complex ? "void" : type) + "*";
  }
  return fmt::format("{} {} /* {} {} */", type, c_name(tensor), input ? "in: " : "out:", type_string(tensor));
}

}  // namespace

std::string c_type(Scalar element) {
  if (element == Scalar::Bool) return "bool";
  if (is_float(element)) return element == Scalar::F32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_signed(element) ? "" : "u", bits_of(element));
}

std::string c_name(const Tensor& tensor) {
  // A name without small letters may well be a macro of the caller's.
  const bool usable = !is_reserved(tensor.name) && std::ranges::any_of(tensor.name, ::islower);
  return (usable ? "" : "kc_") + tensor.name;
}

bool is_taken_in_c(const std::string& name) {
  // libc.so, libm.so or libtbb.so in the output folder would hide the system's.
  return is_reserved(name) || name.starts_with("kc_") || name == "c" || name == "m" || name == "tbb" ||
         is_exported_by("libc.so.6", name) || is_exported_by("libm.so.6", name);
}

std::string c_declaration(const std::string& name, const std::vector<TensorRef>& inputs,
                          const std::vector<TensorRef>& outputs) {
  std::string parameters;
  for (const std::vector<TensorRef>* list : {&inputs, &outputs}) {
    for (const TensorRef& tensor : *list) {
      parameters += (parameters.empty() ? "\n    " : ",\n    ") + c_parameter(*tensor, list == &inputs);
    }
  }
  return fmt::format("int {}({})", name, parameters);
}

std::string c_header(const std::string& name, const std::vector<TensorRef>& inputs,
                     const std::vector<TensorRef>& outputs, const std::string& comment) {
  std::string text = "/*\n";
  for (const std::string_view line : lines_of(comment)) text += fmt::format(" *{}{}\n", line.empty() ? "" : " ", line);
  return text + fmt::format(R"( */
#ifndef KC_KERNEL_{0}_H
#define KC_KERNEL_{0}_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{1};

#ifdef __cplusplus
}}
#endif

#endif
)",
                            name, c_declaration(name, inputs, outputs));
}

}  // namespace kc
