import pytest
from msgspec.structs import replace

from subtool.errors import SubtoolError
from subtool.pipeline.glossary import find_affected_spans
from subtool.pipeline.output_writer import update_project
from subtool.pipeline.settings import JobOptions
from subtool.project.schema import TranscriptKey
from subtool.project.storage import read_project
from subtool.review.glossary_edit import add_accepted_word, add_glossary_term, read_glossary_terms
from subtool.review.opening import open_for_review


@pytest.fixture
def glossary_path(tmp_path):
    (tmp_path / "subtool.toml").write_text('glossary = "names.txt"')
    return tmp_path / "names.txt"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [("", "utf-8"), ("", "cp1252"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be")],
)
def test_term_is_appended_in_file_encoding(glossary_path, bom, encoding, newline):
    text = f"{bom}# Les élèves, déjà présentés à l'écran{newline}{newline}Zoë Müller"
    glossary_path.write_bytes(text.encode(encoding))
    for _ in range(2):
        update = add_glossary_term(glossary_path.parent, "Hélène", JobOptions())
    assert glossary_path.read_bytes() == f"{text}{newline}Hélène{newline}".encode(encoding)
    assert (update.terms, update.changes) == (("Zoë Müller", "Hélène"), [])


def test_unencodable_term_leaves_glossary_unchanged(glossary_path):
    glossary_path.write_bytes(data := "Zoë Müller\nHélène\n".encode("cp1252"))
    with pytest.raises(SubtoolError, match=r"names\.txt: .*convert the file to UTF-8"):
        add_glossary_term(glossary_path.parent, "東京", JobOptions())
    assert glossary_path.read_bytes() == data


def test_new_glossary_is_set_in_existing_settings_file(tmp_path):
    (path := tmp_path / "subtool.toml").write_bytes(b"# ours\r\n[layout]\r\nmax_lines = 1\r\n")
    add_glossary_term(tmp_path, "Emo", JobOptions())
    assert read_glossary_terms(tmp_path, JobOptions()) == ("Emo",)
    assert b"# ours\r\n" in path.read_bytes() and b'"glossary.txt"\r\n' in path.read_bytes()


def test_accepted_word_keeps_stored_terms_and_makes_no_transcript_stale(
    project_factory, document, tmp_path
):
    paths = [project_factory("e1"), project_factory("e2")]
    key = TranscriptKey("original", "tiny", "fingerprint", glossary=("centralino",))
    for path in paths:
        update_project(path, lambda project: replace(project, transcript_key=key))
    review = open_for_review(paths[0], JobOptions())
    assert find_affected_spans(document, ["Asterix"], [])

    terms = add_accepted_word(tmp_path, "Asterix", JobOptions()).terms
    assert review.autosave_document(replace(document, cues=document.cues[1:]), 0) == ""
    assert terms == ("centralino", "Asterix")
    assert [read_project(path).transcript_key.glossary for path in paths] == [terms, terms]
