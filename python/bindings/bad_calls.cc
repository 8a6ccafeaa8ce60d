// When a call's arguments do not fit, nanobind lists the signatures. So each public function gets a
// second overload, which takes any arguments and says what is wrong with them. A call that fits the
// first overload never reaches it.

#include <string>
#include <string_view>

#include "base/errors.h"
#include "module.h"

namespace nearfield::python {
namespace {

void add_explainer(nb::handle scope, const char* name, nb::handle function) {
  const auto explain = [scope, attribute = nb::str(name)](const nb::args& args,
                                                          const nb::kwargs& kwargs) {
    nb::module_::import_("nearfield._signatures")
        .attr("check_bound_call")(scope, attribute, args, kwargs);
    throw nb::next_overload();  // The names fit, so let nanobind try its implicit conversions.
  };
  // help() prints a docstring that all overloads share only once.
  const nb::object doc = function.attr("__nb_signature__")[0][1];
  const char* docstring = doc.is_none() ? "" : nb::cast<const char*>(doc);
  const std::string signature = concat("def ", name, "(*args, **kwargs) -> typing.NoReturn");
  if (nb::hasattr(function.type(), "__get__")) {
    nb::cpp_function_def(explain, nb::scope(scope), nb::sig(signature.c_str()), docstring,
                         nb::is_method());
  } else {
    nb::cpp_function_def(explain, nb::scope(scope), nb::sig(signature.c_str()), docstring);
  }
}

/// Python itself supplies the arguments of the other special methods.
bool is_called_by_users(std::string_view name) {
  return !name.starts_with('_') || name == "__init__" || name == "__dlpack__";
}

}  // namespace

void explain_bad_calls(nb::handle scope) {
  for (const nb::handle item : nb::list(scope.attr("__dict__").attr("items")())) {
    const nb::str name(item[0]);
    const nb::object member = item[1];
    if (nb::type_check(member)) {
      explain_bad_calls(member);
    } else if (is_called_by_users(name.c_str()) && nb::hasattr(member, "__nb_signature__")) {
      add_explainer(scope, name.c_str(), member);
    }
  }
}

}  // namespace nearfield::python
