"""C and C++ projects. No check is detected. The profile is here so that a change to one is not taken as checked."""

from pawlwork.toolchains.profiles import LanguageProfile

PROFILE = LanguageProfile(
    name="cmake",
    order=70,
    markers=["CMakeLists.txt", "meson.build"],
    sources=[".c", ".cc", ".cpp", ".h", ".hpp"],
    test_files=r"[._-](test|spec)\.(cc?|cpp)$",
)
