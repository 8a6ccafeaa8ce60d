// Type hints for arguments and results, which nanobind prints in help() and in the type stubs.
//
// A hint checks nothing. An argument still arrives as any object, so that the functions of
// arguments.h can say what is wrong with it. An argument with no hint is an `object`: the arrays,
// tables and streams of other libraries have no type in common.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstddef>

namespace nearfield::python::hint {

/// A string literal, as a template argument.
template <std::size_t kSize>
struct Literal {
  // NOLINTNEXTLINE(google-explicit-constructor): it is written as a plain literal.
  constexpr Literal(const char (&literal)[kSize]) { std::copy_n(literal, kSize, text); }

  char text[kSize]{};
};

/// Stands for the Python type that is spelt `kName`.
template <Literal kName>
struct Named {};

template <Literal kName>
using Argument = nanobind::typed<nanobind::handle, Named<kName>>;

template <Literal kName>
using Result = nanobind::typed<nanobind::object, Named<kName>>;

using Bool = Argument<"bool">;
using Int = Argument<"typing.SupportsIndex">;
using Float = Argument<"typing.SupportsFloat">;
using Str = Argument<"str">;
using Seconds = Argument<"float">;
using Path = Argument<"str | bytes | os.PathLike[str] | os.PathLike[bytes]">;
using Device = Argument<"str | list[str] | tuple[str, ...]">;
using Storage = Argument<"str | Quantized">;
using Index = Argument<"str | Hnsw">;
using Progress = Argument<"bool | collections.abc.Callable[[str, int, int], object]">;
using Out = Argument<"Neighbors">;
using Filter = Argument<"collections.abc.Mapping[str, object]">;
/// python/stubs.pattern defines _Ids.
using Ids = Argument<"_Ids">;
using Exclude = Argument<"_Ids | collections.abc.Sequence[_Ids | None]">;

/// For a result whose type depends on the arguments. A union would make every caller narrow it.
using Any = Result<"typing.Any">;
using NumpyArray = Result<"numpy.typing.NDArray[typing.Any]">;
using NumpyDtype = Result<"numpy.dtype[typing.Any]">;
using Neighbors = Result<"Neighbors">;

}  // namespace nearfield::python::hint

template <std::size_t kSize, nearfield::python::hint::Literal<kSize> kName>
struct nanobind::detail::type_caster<nearfield::python::hint::Named<kName>> {
  // NOLINTNEXTLINE(readability-identifier-naming): nanobind chose the name.
  static constexpr auto Name = const_name(kName.text);
};
