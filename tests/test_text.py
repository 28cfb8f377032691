"""Columns of categories and text, as people have them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import spectral_ssnc as ssnc
from spectral_ssnc.estimators.text import Tokens, words_of

# For each script: three words that tell the class, filler words, and what joins them.
SCRIPTS = {
    "Chinese": ("面包 渔船 麦田", "今天 我们 新鲜 城市 朋友 工作 市场 早上 便宜 质量", ""),
    "Japanese": ("パン さかな 小麦", "今日 わたし 新鮮 まち ともだち しごと いちば あさ やすい 品質", ""),
    "Thai": ("ขนมปัง ปลา ข้าว", "วันนี้ เรา สด เมือง เพื่อน งาน ตลาด เช้า ถูก ดี", ""),
    "Hindi": ("रोटी मछली खेती", "आज हमारी ताज़ी शहर दोस्त काम बाज़ार सुबह सस्ती अच्छी", " "),
    "Arabic": ("خبز سمك قمح", "اليوم نحن طازج مدينة صديق عمل سوق صباح رخيص جودة", " "),
    "emoji": ("🍞 🐟 🌾", "🙂 🌞 🏠 🚚 💰 🎉 👍 🌙 🔔 📦", ""),
}


def accuracy(column, y, estimator="NodeClassifier"):
    graph = ssnc.Graph(sparse.csr_array((len(y), len(y))), pd.DataFrame({"only": column}))
    return getattr(ssnc, estimator)().fit(graph[:150], y[:150]).score(graph[150:], y[150:])


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script_gives_the_class(script):
    rng = np.random.default_rng(0)
    telling, filler, joint = SCRIPTS[script]
    y = rng.integers(3, size=400)
    cells = [joint.join(rng.permutation([telling.split()[c], *rng.choice(filler.split(), 5)])) for c in y]
    assert accuracy(cells, y) > 0.97


@pytest.mark.parametrize("estimator", ["NodeClassifier", "KernelClassifier", "BPClassifier", "BPGCNClassifier"])
def test_distinct_names_of_two_words_give_the_class(estimator):
    y = np.random.default_rng(0).integers(3, size=400)
    assert accuracy([f"Firm{i} {['Bakery', 'Farm', 'Fishery'][c]}" for i, c in enumerate(y)], y, estimator) > 0.97


def test_a_tick_box_is_a_feature():
    y = np.arange(400) % 2
    assert accuracy(np.where(y, 1.0, np.nan), y) == 1


def test_a_column_of_which_nothing_is_kept_is_named():
    y = np.arange(400) % 2
    with pytest.warns(ssnc.UnusedColumnWarning, match="'only' is not used"):
        accuracy([f"P{i}" for i in range(400)], y)


@given(st.text(st.characters(max_codepoint=127)))
def test_the_fast_path_for_ascii_finds_the_same_words(text):
    assert words_of(text + " é") == [*words_of(text), "é"]


@pytest.mark.parametrize("container", ["int64", "float64", "Int64", "category", "object", "str", "float text"])
def test_a_code_is_the_same_category_in_any_container(container):
    codes = pd.Series([1004, -7, 1004, -7] * 5)
    later = codes.astype(float).astype(str) if container == "float text" else codes.astype(container)
    encoding = Tokens.fit(codes.astype("category"))
    assert encoding.transform(later.reindex(range(21))).toarray().tolist() == [[0, 1], [1, 0]] * 10 + [[0, 0]]
