import pytest

from subtool.captions.lines import break_lines
from subtool.preset import load_preset

LAYOUT = load_preset().layout


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", "This fits on one line, so it has one."),
        ("en", "We waited for an hour,\nbut nobody came to open the door."),
        ("en", "She left the keys to the boat\nin the pocket of her coat."),
        ("en", "The results were sent\nto Dr. Alvarez on Monday morning."),
        ("en", "It was all planned\nby Maria Fernanda Costa years ago."),
        ("en", "They never once came to see me.\nThere was no time."),
        ("cs", "Leží tu celá staletí pod vodou\na výtah ještě jezdí."),
        ("en", "- Ready?\n- Yes."),
        ("es", "Dejó las llaves del barco\nen el bolsillo de su abrigo."),
        ("fr", "Tu as vu ce bateau là-bas ?\nIl est vraiment très loin !"),
        ("fr", "Il nous a seulement dit :\n« Je reviendrai demain matin. »"),
        ("de", "Wir treffen uns also am 3. Mai\nvor dem alten Rathaus."),
        ("it", "Ha lasciato le chiavi della barca\nnella tasca del cappotto."),
        ("pt", "Ela deixou as chaves do barco\nno bolso do seu casaco."),
        ("nl", "Ze liet de sleutels van de boot\nin de zak van haar jas."),
        ("ru", "Она оставила ключи от лодки\nв кармане своего пальто."),
        ("ja", "私は昨日友達と一緒に\n新しい図書館へ行きました。"),
        ("ja", "「ちょっと待ってください」\nと彼女は言った。"),
        ("zh", "我们本来想去图书馆\n但是今天下午突然下雨了"),
        ("ko", "어제는 비가 많이 왔지만\n우리는 그 공원에 갔습니다."),
        ("th", "วันนี้ผมอยากไปโรงเรียนกับเพื่อน\nแต่ฝนตกหนักมากทั้งวัน"),
        ("ar", "انتظرنا ساعة كاملة أمام الباب،\nولكن لم يأت أحد ليفتحه."),
    ],
)
def test_lines_break_between_phrases(language, expected):
    joined = expected.replace("\n", "" if language in ("ja", "zh", "th") else " ")
    assert break_lines(joined, language, LAYOUT.resolve_for_language(language)) == expected


@pytest.mark.parametrize("padding", range(10, 18))
def test_japanese_line_never_starts_with_small_kana_or_closing_punctuation(padding):
    lines = break_lines(
        "ア" * padding + "ャー、「ッ」ア" + "ア" * 6, "ja", LAYOUT.resolve_for_language("ja")
    )
    top, bottom = lines.split("\n")
    assert bottom[0] not in "ャー、ッ」"
    assert top[-1] != "「"


def test_overlong_text_gets_balanced_lines():
    assert break_lines("word " * 24, "en", LAYOUT) == "\n".join([" ".join(["word"] * 12)] * 2)
