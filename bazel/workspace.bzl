"""What a WORKSPACE file calls to build Headrace's C++. See docs/cpp.md."""

load(":system.bzl", "system_libraries")

# buildifier: disable=unnamed-macro
def headrace_dependencies():
    """Declares @system, the libraries that come from Debian's packages."""
    system_libraries(name = "system")
