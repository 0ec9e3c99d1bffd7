"""Find the installed Hunspell dictionary for a language, or describe how to install one."""

import os
import re
import sys
from collections.abc import Iterator
from glob import escape, glob
from pathlib import Path

import langcodes
import platformdirs

from subtool.languages import get_base_language, get_language_name, is_same_language

# Glob patterns. LibreOffice keeps bundled and user-installed dictionaries in its extensions.
_USER_EXTENSIONS = "4/user/uno_packages/cache/uno_packages/*/*/**"
SYSTEM_DIRECTORY_PATTERNS = {
    "linux": (
        "~/.local/share/hunspell",
        "~/.config/enchant/hunspell",
        "/usr/local/share/hunspell",
        "/usr/share/hunspell",
        "/usr/share/myspell/**",
        f"~/.config/libreoffice/{_USER_EXTENSIONS}",
        "/usr/lib*/libreoffice/share/extensions/dict-*",
        "/opt/libreoffice*/share/extensions/dict-*",
    ),
    "darwin": (
        "~/Library/Spelling",
        "/Library/Spelling",
        "/opt/homebrew/share/hunspell",
        "/usr/local/share/hunspell",
        "/opt/local/share/hunspell",
        f"~/Library/Application Support/LibreOffice/{_USER_EXTENSIONS}",
        "/Applications/LibreOffice.app/Contents/Resources/extensions/dict-*",
    ),
    "win32": (
        "C:/Hunspell",
        f"$APPDATA/LibreOffice/{_USER_EXTENSIONS}",
        "$APPDATA/Subtitle Edit/Dictionaries",
        "$PROGRAMFILES/LibreOffice/share/extensions/dict-*",
    ),
}
# Debian's package is hunspell-LANGUAGE, except for these.
DEBIAN_PACKAGES = {
    **{tag: f"hunspell-{tag}" for tag in ("en-au", "en-ca", "en-gb", "en-za", "de-at", "de-ch")},
    **{tag: f"myspell-{tag}" for tag in ("et", "fa", "fo", "hy", "sq", "tl")},
    "de": "hunspell-de-de",
    "en": "hunspell-en-us",
    "fil": "myspell-tl",
    "nb": "hunspell-no",
    "nn": "hunspell-no",
    "pt": "hunspell-pt-br",
    "pt-pt": "hunspell-pt-pt",
}
# Language, script and region, before a variant: en_US, sr-Latn, sr_Latn_RS, de_DE_frami.
_NAME_PATTERN = re.compile(r"[a-z]{2,3}([-_](Latn|Cyrl|Arab))?([-_][A-Z]{2})?(?=$|[-_])")


def get_user_directory() -> Path:
    return platformdirs.user_data_path("subtool") / "dictionaries"


def find_dictionary(language: str) -> Path | None:
    """Return the .dic file for the BCP 47 tag `language`, or None if none is installed.

    The closest region wins; without a region, that of the user's locale, else the language's most
    populous one. Among equals, a plain name precedes a variant, and then the first directory wins.
    """
    if not langcodes.tag_is_valid(language):
        return None
    requested = langcodes.Language.get(_add_locale_region(language)).maximize()
    candidates = []
    for directory_index, directory in enumerate(_iter_directories()):
        for path in directory.glob("*.dic"):
            match = _NAME_PATTERN.match(path.stem)
            tag = match[0].replace("_", "-") if match else ""
            if not (match and is_same_language(tag, language) and _is_complete(path)):
                continue
            available = langcodes.Language.get(tag).maximize()
            if available.script == requested.script:
                is_variant = match.end() < len(path.stem)
                candidates.append(
                    (requested.distance(available), is_variant, directory_index, path)
                )
    return min(candidates)[-1] if candidates else None


def describe_missing_dictionary(language: str) -> str:
    """Return one line that says how to install a dictionary for `language` on this platform."""
    name, base_language = get_language_name(language), get_base_language(language)
    remedy = f"copy its Hunspell .aff and .dic files into {get_user_directory()}"
    if sys.platform == "linux":
        package = f"hunspell-{base_language}"
        if Path("/etc/debian_version").exists():
            package = DEBIAN_PACKAGES.get(
                language.lower(), DEBIAN_PACKAGES.get(base_language, package)
            )
        remedy = f"install the package {package}, or {remedy}"
    else:
        remedy = f"install LibreOffice with its dict-{base_language} extension, or {remedy}"
    return f"No spelling dictionary for {name}: {remedy}"


def _iter_directories() -> Iterator[Path]:
    yield from map(Path, filter(None, os.environ.get("DICPATH", "").split(os.pathsep)))
    yield get_user_directory()
    for pattern in SYSTEM_DIRECTORY_PATTERNS.get(sys.platform, SYSTEM_DIRECTORY_PATTERNS["linux"]):
        root, _, rest = pattern.partition("/")
        root = escape(os.path.expandvars(os.path.expanduser(root)))  # noqa: PTH111
        yield from map(Path, sorted(glob(f"{root}/{rest}", recursive=True)))  # noqa: PTH207


def _is_complete(dictionary_path: Path) -> bool:
    return dictionary_path.is_file() and dictionary_path.with_suffix(".aff").is_file()


def _add_locale_region(language: str) -> str:
    """Return "en-GB" for "en" if the locale is en_GB. Any other `language` is unchanged."""
    locale_name = os.environ.get("LC_ALL") or os.environ.get("LANG", "")
    match = re.match(rf"{re.escape(language)}_([A-Z]{{2}})\b", locale_name)
    return f"{language}-{match[1]}" if match else language
