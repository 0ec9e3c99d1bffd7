"""The subprocess that holds a dictionary. Its argument is the path of a .dic file.

Each stdin line is the JSON array [method, words], and its response is a JSON array on stdout with
one result per word. It exits when stdin closes, so it does not outlive the editor.
"""

import json
import sys
from pathlib import Path

from hunspell import Hunspell

# Hunspell's names for encodings that Python knows by another. chunspell would fall back to ASCII.
CODEC_NAMES = {b"microsoft-cp1251": "cp1251", b"tis620-2533": "tis-620"}


def load_dictionary(path: Path) -> Hunspell:
    dictionary = Hunspell(path.stem, str(path.parent), system_encoding="utf-8")
    for line in path.with_suffix(".aff").read_bytes().lower().splitlines():
        match line.split():
            case [b"set", name, *_] if name in CODEC_NAMES:
                dictionary._dic_encoding = CODEC_NAMES[name]
    return dictionary


def query_word(dictionary: Hunspell, method: str, word: str) -> object:
    try:
        return dictionary.spell(word) if method == "spell" else dictionary.suggest(word)
    except UnicodeEncodeError:  # the dictionary's encoding lacks a letter of `word`
        return False if method == "spell" else ()


def serve_requests(path: Path) -> None:
    dictionary = load_dictionary(path)
    for method, words in map(json.loads, sys.stdin):
        print(json.dumps([query_word(dictionary, method, word) for word in words]), flush=True)


if __name__ == "__main__":
    serve_requests(Path(sys.argv[1]))
