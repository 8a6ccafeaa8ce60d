"""The compiled part, which a build may leave out."""

from nearfield import _core

if not hasattr(_core, "_semantics"):
    raise ImportError(
        "this build of nearfield lacks the linguistic library. Install pugixml (on Debian, "
        "libpugixml-dev), and build it again with CMAKE_ARGS=-DNEARFIELD_SEMANTICS=ON",
        name="nearfield.semantics",
    )

globals().update(
    (name, value) for name, value in vars(_core._semantics).items() if not name.startswith("_")
)
