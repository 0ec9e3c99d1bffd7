import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subtool.errors import SubtoolError
from subtool.pipeline.glossary import read_glossary

TERMS = ("Zoë Müller", "#MeToo", "C++", "東京")


@pytest.mark.parametrize(
    "data",
    [
        "Zoë Müller\n#MeToo\nC++\n東京".encode(),
        "Zoë Müller\r\n#MeToo\r\nC++\r\n東京\r\n".encode("utf-8-sig"),
        "Zoë Müller\r\n#MeToo\r\nC++\r\n東京\r\n".encode("utf-16"),
        "# names\n\n  Zoe\u0308\u00a0 Müller\t\n#MeToo\nC++\nC++\n東京\n\n".encode(),
        '"Zoë Müller",,\n"#MeToo";\n- C++\n• 東京\n,,\n'.encode(),
    ],
)
def test_glossary_parsing_ignores_encoding_and_list_formatting(tmp_path, data):
    (path := tmp_path / "names.txt").write_bytes(data)
    assert read_glossary(path) == TERMS


def test_overlong_line_error_gives_line_number(tmp_path):
    (path := tmp_path / "names.txt").write_text("Anna\n" + "and so on " * 30)
    with pytest.raises(SubtoolError, match=r"names\.txt: line 2 .* one name or term a line"):
        read_glossary(path)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text('ab "#,;-\t\n', max_size=40))
def test_terms_are_nonempty_trimmed_and_unique(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "terms.txt").write_text(text)
    terms = read_glossary(path)
    assert len(set(terms)) == len(terms)
    assert all(term and term == " ".join(term.split()) for term in terms)
