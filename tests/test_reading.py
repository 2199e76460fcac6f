import gzip
import unicodedata

import pandas as pd
import pytest

from toolkit import InputError
from toolkit.data.columns import read_columns, read_unlabeled
from toolkit.data.labelled import load_labelled

ROWS = [["재미있다, 정말", "긍정"], ['그냥 "그래"', "부정"], ["NA", "01"], ["두, 세\n줄", "1"]]
CLEAN = pd.DataFrame(ROWS, columns=["text", "label"])
CSV = CLEAN.to_csv(index=False, lineterminator="\n")


def load(source, test=None, text="text", label="label"):
    return load_labelled(source, test, text_column=text, label_column=label)


def saved(tmp_path, content, name="rows.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("cp949"),
        gzip.compress(CSV.encode(), mtime=0),
        CLEAN.to_csv(index=False, lineterminator="\r\n"),
        CLEAN.to_csv(index=False, sep="\t"),
        CLEAN.to_csv(index=False, sep=";"),
        CLEAN.to_csv(index=True),
        "\n" + CSV + ",\n\n",
        CSV.replace("text,label", " Text , LABEL"),
    ],
)
def test_saved_forms_give_the_clean_rows(tmp_path, content):
    assert load(saved(tmp_path, content)).rows.to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "No row"),
        ("제목,label\n가,a\n", "no column 'text'.*'제목'.*--text-column"),
        ("text,label,label\n가,a,b\n", "more than one column 'label'"),
        ('text,label\n가,a\n"나,b\n다,a\n', "Line 3 .* stray quote"),
        ('text\tlabel\n가\ta\n"나\tb\n다\ta\n27"\tb\n', "Line 3 .* stray quote"),
        ("text,label\n가,a\n나, 다,b\n", "Line 3 .* 3 fields"),
        (b"\x89PNG\xff\xff\x80\x80" * 9, "not UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(saved(tmp_path, content))


def test_very_long_and_noisy_texts_are_read_whole(tmp_path):
    texts = ["ㅋ" * 200_000, "😀😀😀", "^^;;@#$%~!!"]
    content = "text,label\n" + "".join(f"{text},a\n" for text in texts)
    assert load(saved(tmp_path, content)).rows["text"].tolist() == texts


def test_rows_left_out_are_counted():
    labelled = load(pd.DataFrame({"text": ["a", " ", None, "d", "e"], "label": [1, 1, 2, None, 2]}))
    assert labelled.rows.to_numpy().tolist() == [["a", "1"], ["e", "2"]]
    assert labelled.notes == [
        "Rows left out for having no text: 2.",
        "Rows left out for having no label: 1.",
    ]


def test_spellings_of_a_label_merge_into_the_commonest_in_training():
    labels = ["spam", "Spam", "Spam", "Spam ", "날짜", unicodedata.normalize("NFD", "날짜")]
    test = pd.DataFrame({"text": list("vwxyz"), "label": ["SPAM"] * 5})
    labelled = load(pd.DataFrame({"text": list("abcdef"), "label": labels}), test)
    assert labelled.rows["label"].tolist() == ["Spam"] * 4 + ["날짜"] * 2
    assert set(labelled.test["label"]) == {"Spam"}
    assert "'spam' as 'Spam'" in labelled.notes[0]


def test_a_test_row_without_a_label_is_named(tmp_path):
    with pytest.raises(InputError, match="no label in line 3"):
        load(CLEAN, saved(tmp_path, "text,label\n가,a\n나,\n"))


def test_unlabelled_text_comes_from_lines_or_a_column(tmp_path):
    assert read_unlabeled(saved(tmp_path, "가, 나\n\n다\n", "a.txt"), "text") == ["가, 나", "다"]
    for name in ("a.csv", "a.txt"):
        assert read_unlabeled(saved(tmp_path, CSV, name), "text") == CLEAN["text"].tolist()
    with pytest.raises(InputError, match="is JSON"):
        read_unlabeled(saved(tmp_path, '{"text": "가"}', "a.jsonl"), "text")


def test_published_files_give_their_known_counts(shared):
    chat = load(shared / "as-saved" / "ChatbotData.csv", text="Q").rows
    assert (len(chat), chat["label"].nunique()) == (11_823, 3)
    terms = shared / "as-saved" / "mois-standard-terms-20251101.csv"
    assert len(read_columns(terms, text="공통표준용어명")) == 13_176
