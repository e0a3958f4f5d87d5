import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from tinygraph import models
from tinygraph.models import BagOfWords, tokenize
from tinygraph.models.features import words as word_rules

EMAILS = ["mua ngay giảm giá", "giảm giá đặc biệt hôm nay", "hôm nay trời đẹp quá", "hôm nay đi chơi không"]
LABELS = ["spam", "spam", "ham", "ham"]
QUERY = "hôm nay giảm giá"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cô y tá ở Ý có ô tô", ["cô", "y", "tá", "ở", "ý", "có", "ô", "tô"]),
        ("hòa hoà THỦY thuỷ khỏe khoẻ", ["hoà", "hoà", "thuỷ", "thuỷ", "khoẻ", "khoẻ"]),
        ("hòa_bình sinh_viên", ["hoà_bình", "sinh_viên"]),
        ("quý hoàn của ações", ["quý", "hoàn", "của", "ações"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("ＦＲＥＥ 𝐖𝐈𝐍 ﬁne Brand™", ["free", "win", "fine", "brand"]),
        ("hy\u00adphen a\u200bb ❤\ufe0f\u00a0c", ["hyphen", "a", "b", "❤", "c"]),
        ("good👍🏽👍 ★★ $5 :-(", ["good", "👍", "👍", "★", "★", "$", "5", "🙁"]),
        ("不好，USB线 がｶ ดี", ["不", "好", "usb", "线", "が", "カ", "ด", "\u0e35"]),
        ("at 8:15", ["at", "8h", "15"]),
        ("...", []),
    ],
)
def test_tokenize(text, words):
    assert tokenize(text) == words
    assert tokenize(unicodedata.normalize("NFD", text)) == words


def test_the_four_emails():
    model = make_pipeline(BagOfWords(), models.MultinomialNB()).fit(EMAILS, LABELS)
    assert len(model[0].vocabulary_) == 14
    assert model[1].feature_count_.sum(axis=1).tolist() == [10, 10]
    mua = model[0].vocabulary_["mua"]
    np.testing.assert_allclose(np.exp(model[1].feature_log_prob_[:, mua]), [1 / 24, 2 / 24])
    queries = [QUERY, QUERY.upper(), unicodedata.normalize("NFD", QUERY), ""]
    np.testing.assert_allclose(model.predict_proba(queries)[:, 1], [4 / 5, 4 / 5, 4 / 5, 1 / 2])
    bernoulli = make_pipeline(BagOfWords(), models.BernoulliNB()).fit(EMAILS, LABELS)
    assert bernoulli.predict_proba([QUERY])[0, 1] == pytest.approx(9 / 10)


@pytest.mark.parametrize("wrap", [pd.DataFrame, pd.Series, np.array, iter, lambda texts: np.c_[texts]])
def test_any_one_column_is_a_corpus(wrap):
    assert (BagOfWords().fit_transform(wrap(EMAILS)) != BagOfWords().fit_transform(EMAILS)).nnz == 0


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        (["a", None], "row 1 is None"),
        (pd.Series(["a", "b", np.nan]), "row 2 is nan"),
        ("one text", "list of documents"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "has 2"),
    ],
)
def test_a_bad_corpus_is_named(corpus, message):
    with pytest.raises(ValueError, match=message):
        BagOfWords().fit(corpus)
    with pytest.raises(ValueError, match=message):
        BagOfWords().fit(EMAILS).transform(corpus)


def test_nothing_to_learn_is_an_error():
    with pytest.raises(ValueError, match="no words"):
        BagOfWords().fit(["", "?"])
    with pytest.raises(ValueError, match="ngram_range"):
        BagOfWords(ngram_range=(0, 1)).fit(EMAILS)


documents = st.lists(st.text("ab Òa,\n\u0301\u00ad", max_size=12) | st.text(max_size=6), max_size=15)


@given(documents, documents, st.sampled_from([(1, 1), (1, 2), (2, 3)]), st.booleans(), st.booleans())
def test_it_equals_scikit_learn_with_the_same_tokenizer(seen, unseen, ngram_range, binary, tfidf):
    seen, unseen = [*seen, "a b a", "a b"], unseen + seen + ["b"]
    options = {"ngram_range": ngram_range, "binary": binary, "min_df": 1 + len(seen) % 2}
    ours = BagOfWords(tfidf=tfidf, **options)
    peer = TfidfVectorizer if tfidf else CountVectorizer
    theirs = peer(tokenizer=tokenize, token_pattern=None, lowercase=False, **options)
    np.testing.assert_allclose(ours.fit_transform(seen).toarray(), theirs.fit_transform(seen).toarray())
    np.testing.assert_allclose(ours.transform(unseen).toarray(), theirs.transform(unseen).toarray())
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


def terms(text, **options):
    return BagOfWords(**options).build_analyzer()(text)


def test_stop_words_are_normalised_as_the_text_is():
    stop_words = ["THE", unicodedata.normalize("NFD", "Hòa"), "don't", "bao giờ", "!"]
    text = "The hoà, don’t bao giờ mua bao gạo"
    assert terms(text, stop_words=stop_words) == ["mua", "bao", "gạo"]
    assert terms("war and peace", stop_words="english", ngram_range=(2, 2)) == ["war peace"]


def test_case_can_be_kept():
    assert terms("US, us Hòa HÒA", lowercase=False) == ["US", "us", "Hoà", "HOÀ"]
    assert terms("US, us", lowercase=False, stop_words=["us"]) == ["US"]


def test_a_tokenizer_gets_normalised_text_with_its_punctuation():
    assert terms("C++ Hòa #Tag", tokenizer=str.split, stop_words=["#TAG"]) == ["c++", "hoà"]


def test_options_survive_a_model_file_but_a_function_is_refused(tmp_path):
    bag = BagOfWords(stop_words=["NAY"], lowercase=False).fit(EMAILS)
    models.save(bag, tmp_path / "bag.tg")
    assert models.load(tmp_path / "bag.tg").get_params() == bag.get_params()
    with pytest.raises(TypeError, match="can't hold"):
        models.save(BagOfWords(tokenizer=str.split).fit(EMAILS), tmp_path / "bag.tg")


def test_it_works_in_a_grid_search():
    pipeline = make_pipeline(clone(BagOfWords(tfidf=True)), models.MultinomialNB())
    search = GridSearchCV(pipeline, {"bagofwords__ngram_range": [(1, 1), (1, 2)]}, cv=2)
    assert search.fit(EMAILS * 2, LABELS * 2).predict(["giảm giá"]) == ["spam"]


def test_sms_spam(public_data):
    sms = pd.read_csv(public_data / "SMSSpamCollection", sep="\t", quoting=3, header=None)
    assert cross_val_score(make_pipeline(BagOfWords(), models.MultinomialNB()), sms[1], sms[0]).mean() >= 0.98


def test_vietnamese_sentiment(public_data):
    train, test = (pd.read_csv(public_data / f"vsfc_{part}.csv") for part in ("train", "test"))
    model = make_pipeline(BagOfWords(ngram_range=(1, 2)), models.LogisticRegression())
    predicted = model.fit(train.sentence, train.sentiment).predict(test.sentence)
    assert f1_score(test.sentiment, predicted, average="weighted") >= 0.88


def test_a_mapping_is_not_read_as_its_keys():
    with pytest.raises(ValueError, match="not a mapping"):
        BagOfWords().fit({"text": ["win cash", "see you"]})


def test_the_quick_way_to_words_is_the_plain_one():
    for text in (f"Ab{chr(code)}c é" for code in [*range(0x250), *range(0x1E00, 0x1F00)]):
        for each in (text, text[:-2]):
            plain = "".join(map(word_rules._as_letter_or_word, unicodedata.normalize("NFC", each)))
            assert tokenize(each) == word_rules.normalize(plain).split()
