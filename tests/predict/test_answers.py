"""The passages are model-written."""

import json
import shutil

import pytest

from hub_release import InputError, predict_documents
from hub_release.predict.questions import DEFAULT_RERANKER, all_questions, find_author, replace_author
from hub_release.predict.ranking import Reranker, SearchIndex, WordRanker, load_ranker
from tests.corpus.samples import pdf_bytes
from tests.evaluation.made_up import write_rows
from tests.predict.test_documents import read_csv

PASSAGES = [
    "Our Scope 1 emissions were 410 tonnes.",
    "Our Scope 3 emissions were 9,200 tonnes.",
    "The plan was executed on time, in line with a 1.5°C pathway.",
    "A fifth of each director's bonus depends on cutting emissions.",
    "Floods closed a depot for five days.",
    "The board's risk committee reviews climate risks each quarter.",
]


def ranked_indices(ranker, question, passages=PASSAGES):
    return [index for index, _ in ranker.rank(question, SearchIndex(passages, "en"), 10)]


@pytest.fixture(scope="module")
def reranker():
    try:
        return load_ranker(DEFAULT_RERANKER)
    except InputError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("Scope 1 emissions?", [0]),
        ("Scope 3 emissions?", [1]),
        ("1.5°C?", [2]),
        ("Flooding?", [4]),
        ("Any whales?", []),
        ("What?", []),
    ],
)
def test_words_keep_their_numbers_and_unrelated_passages_are_never_given(question, first):
    assert ranked_indices(WordRanker(), question)[:1] == first


def ask(study, path, question, ask_model="none"):
    prediction = predict_documents(
        study.heads("soup"), [path], path.parent / "out", ask=[question], ask_model=ask_model
    )
    return prediction.results[path.name].answers[question]


def test_an_excerpt_starts_at_its_answer_and_cites_that_page_under_no_heading(study, tmp_path):
    first_page = [(50, 740, 20, "A side box")]
    first_page += [
        (50, 700 - 12 * line, 10, "Our shops sell many things to people. They sell") for line in range(3)
    ]
    second_page = [(50, 700, 10, "bread. Floods closed 12 depots in the spring. All opened again.")]
    pdf = tmp_path / "a.pdf"
    pdf.write_bytes(pdf_bytes([first_page, second_page]))
    [floods] = ask(study, pdf, "Did floods close depots?")
    assert (floods.page, floods.headings) == (2, "")
    assert floods.excerpt == "… Floods closed 12 depots in the spring. All opened again."
    assert ask(study, pdf, "Which shops?")[0].page == 1


def test_an_excerpt_holds_the_figure_that_its_nearest_sentence_refers_to(study, tmp_path):
    answer = "We plan a cut of 20% by 2030. We know that this Scope 3 target is modest."
    text = tmp_path / "a.txt"
    text.write_text(f"Our shops sell bread. {answer}")
    assert ask(study, text, "What is the Scope 3 target?")[0].excerpt == f"… {answer}"


def test_a_footnote_is_searched(study, tmp_path):
    footnote = "Quillon Audit verified these figures."
    page = tmp_path / "a.html"
    page.write_text(f"<p>{PASSAGES[0]}<div class=footnotes><p>{footnote}</div>")
    assert [passage.text for passage in ask(study, page, "Who verified them?")] == [footnote]


def test_a_questionnaires_prompt_is_no_answer(study, tmp_path):
    prompts = ["a) Describe how the board reviews climate risks.", "Does the board review climate risks?"]
    text = tmp_path / "a.txt"
    text.write_text("\n\n".join([*prompts, PASSAGES[5]]))
    assert [passage.text for passage in ask(study, text, prompts[1])] == [PASSAGES[5]]


@pytest.mark.parametrize("name", ["Norvik", "norvik", "Norvik Pumps", "the Norvik Pumps"])
def test_the_authors_name_in_a_question_is_read_as_the_company(name):
    author = find_author("Norvik Pumps has two plants. We run them. " * 3 + "Belmar is a client.")
    assert replace_author(f"What is {name}'s target?", author) == "What is the company's target?"
    assert replace_author("Who is Belmar?", author) == "Who is Belmar?"


def test_passages_without_words_answer_nothing():
    assert ranked_indices(WordRanker(), "Why floods?", ["of the"]) == []


def test_the_reranker_orders_as_sentence_transformers_does_and_marks_weak_matches(reranker):
    from sentence_transformers import CrossEncoder

    question = "Does the bonus depend on emissions?"
    ours = ranked_indices(reranker, question)
    stock = CrossEncoder(DEFAULT_RERANKER).rank(question, [PASSAGES[index] for index in ours])
    assert [match["corpus_id"] for match in stock] == list(range(len(PASSAGES))) and ours[0] == 3
    for question, strong in {
        "What were Scope 3 emissions?": True,
        "How long is parental leave?": False,
    }.items():
        assert reranker.rank(question, SearchIndex(PASSAGES), 1)[0][1] == strong


def test_an_embedding_model_is_run_as_its_folder_declares(tiny_model, tmp_path):
    from sentence_transformers import SentenceTransformer

    orders = []
    for pooling in ("cls", "mean"):
        folder = shutil.copytree(tiny_model, tmp_path / pooling)
        SentenceTransformer(str(folder)).save(str(folder))
        config = json.loads((folder / "1_Pooling/config.json").read_text())
        (folder / "1_Pooling/config.json").write_text(json.dumps(config | {"pooling_mode": pooling}))
        (folder / "config_sentence_transformers.json").write_text('{"prompts": {"query": "find: "}}')
        stock = SentenceTransformer(str(folder))
        similarities = stock.similarity(stock.encode("find: Any whales?"), stock.encode(PASSAGES))[0]
        orders.append(ranked_indices(load_ranker(folder), "Any whales?"))
        assert orders[-1] == similarities.argsort(descending=True).tolist()
    assert orders[0] != orders[1]


def test_a_classifier_is_no_reranker(study):
    with pytest.raises(InputError, match="classifies texts"):
        load_ranker(next(study.heads("soup").glob("*/config.json")).parent)


def test_questions_come_from_lines_or_a_table(tmp_path):
    (tmp_path / "q.txt").write_text("Why?\0\r\n\r\n \x1b[32mHow  so? \r\n", "utf-16")
    write_rows(tmp_path / "q.csv", [["No", "Question"], [1, "Why?"], [2, "How so?"]])
    for name in ("q.txt", "q.csv"):
        assert all_questions(["Why?"], tmp_path / name) == ["Why?", "How so?"]


def test_invisible_characters_alone_are_no_question(tmp_path):
    (tmp_path / "q.txt").write_text("Why is it so?\n\u200b\nHow is it done?\n", "utf-8")
    assert all_questions([], tmp_path / "q.txt") == ["Why is it so?", "How is it done?"]
    with pytest.raises(InputError, match="A question is empty"):
        all_questions(["\u200b"], None)


@pytest.fixture
def report(tmp_path):
    filler = "".join(
        f"<p>Depot {number} sold {'more of the usual goods, and ' * 5}did well.</p>" for number in range(60)
    )
    table = "<tr><th>Source</th><th>2023</th><th>2024</th></tr>"
    table += "<tr><td>Scope 3 emissions</td><td>910</td><td>870</td></tr>"
    (tmp_path / "a.html").write_text(
        f"<h1>Climate</h1><h2>Governance</h2><p>{PASSAGES[5]}</p><h2>Figures</h2>"
        f"<table><caption>Total emissions in tonnes of CO2e</caption>{table}</table><h1>Trade</h1>{filler}"
    )
    return tmp_path / "a.html"


def test_a_report_is_asked_the_usual_questions_once(study, reranker, report, tmp_path, monkeypatch):
    prediction = predict_documents(study.heads("soup"), [report], tmp_path / "out", findings="climate")
    best = {row["question"]: row for row in read_csv(tmp_path / "out/answers.csv") if row["rank"] == "1"}
    oversight, emissions = (best[prediction.questions[title]] for title in ("Oversight", "Scope 3 emissions"))
    assert (oversight["text"], oversight["headings"]) == (PASSAGES[5], "Climate › Governance")
    assert all(part in emissions["text"] for part in ("tonnes of CO2e", "2024: 870"))
    assert (emissions["match"], best[prediction.questions["Pay"]]["match"]) == ("strong", "weak")
    assert "not found" not in (tmp_path / "out/report.html").read_text().lower()
    monkeypatch.delattr(Reranker, "logits")
    assert (
        predict_documents(study.heads("soup"), [report], tmp_path / "out", findings="climate") == prediction
    )


def test_without_the_reranker_words_rank_and_a_note_says_so(study, report, tmp_path, monkeypatch):
    monkeypatch.setattr("hub_release.predict.questions.DEFAULT_RERANKER", str(tmp_path / "absent"))
    for ask_model, is_noted in (("none", False), (None, True)):
        prediction = predict_documents(
            study.heads("soup"), [report], tmp_path / "out", ask=["Governance?"], ask_model=ask_model
        )
        [row] = read_csv(tmp_path / "out/answers.csv")
        assert (row["text"], row["match"]) == (PASSAGES[5], "weak")
        assert any("words alone" in note for note in prediction.notes) == is_noted


def test_a_question_is_asked_besides_the_usual_ones(study, report, tmp_path):
    prediction = predict_documents(
        study.heads("soup"),
        [report],
        tmp_path / "out",
        ask=["Any goods?"],
        ask_model="none",
        findings="climate",
    )
    assert list(prediction.questions)[:2] == ["Any goods?", "Scope 1 and 2 emissions"]
    assert len(prediction.results["a.html"].answers) == 6
