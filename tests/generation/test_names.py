import json
import pickle
import subprocess
import sys

import pytest

from judgekit import InputError
from judgekit.generation.methods.specs import (
    build_method,
    check_protocol,
    parse_method,
    read_head_scores,
)
from tests.generation.common import EVICTING, GREEDY, PROMPT, TRACE, specs

OWN = """
from judgekit.generation.methods import Eviction, Quantization

class Small(Eviction):
    power: int = 2

    def score(self, layer):
        return -layer.keys.norm(p=self.power, dim=-1)

class Misshapen(Eviction):
    def score(self, layer):
        return layer.keys[:1, :, 0]

class Signs(Quantization):
    def round_keys(self, keys):
        return keys.sign(), keys.numel() // 8

    round_values = round_keys

class Unrelated: ...
"""


def test_names_load_no_torch():
    code = "import sys; from judgekit.generation.methods import specs;"
    code += "specs.build_method(specs.parse_method('rkv@8'));"
    subprocess.run([sys.executable, "-c", code + "sys.exit('torch' in sys.modules)"], check=True)


@pytest.mark.parametrize("budget", [1, 16, 256, 8192])
@pytest.mark.parametrize("family", EVICTING)
def test_recorded_settings_rebuild_the_same_method(family, budget):
    spec = parse_method(f"{family}@{budget}")
    assert pickle.loads(pickle.dumps(spec)) == spec
    assert json.loads(json.dumps(spec.settings)) == spec.settings
    assert build_method(spec).model_dump(exclude={"interval"}) == spec.settings


def test_settings_hold_what_is_really_used():
    assert parse_method("snapkv@65").settings["window"] == 64
    assert parse_method("snapkv@64").settings["window"] == 32
    assert parse_method("lagkv@512").settings["lag"] == 128
    assert parse_method("lagkv@256").settings["lag"] == 64
    assert parse_method("lagkv@256", {"sinks": 0}).settings["lag"] == 128
    assert parse_method("rkv@2048+e2e").settings["interval"] == 128
    assert parse_method("kv_quant@4bit").settings == {"bits": 4, "axis": "token", "group_size": 64}
    assert parse_method("kv_quant@8bit").settings["group_size"] == 0
    assert build_method(parse_method("kv_quant@8bit", {"group_size": 64})).group_size == 64


def test_spelling_out_a_default_changes_no_key():
    spelled, default = parse_method("pyramidkv@99", {"beta": 20}), parse_method("pyramidkv@99")
    assert json.dumps(spelled.settings) == json.dumps(default.settings)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("snap_kv@256", {}, "Did you mean 'snapkv'"),
        ("snapkv", {}, "such as 'snapkv@256'"),
        ("snapkv@0", {}, "at least one token"),
        ("snapkv@0.5", {}, "needs a budget"),
        ("kivi@2", {}, "such as 'kivi@4bit'"),
        ("full_kv@256", {}, "takes no budget"),
        ("snapkv@8", {"windw": 3}, "Did you mean 'window'"),
        ("snapkv@8", {"kernel": 4}, "kernel: should be odd"),
        ("snapkv@8", {"window": "3"}, "window: Input should be a valid integer"),
        ("snapkv@8", {"budget": 3}, "goes in the name"),
        ("pyramidkv@8", {"beta": 1}, "greater than 1"),
        ("kivi@2bit", {"residual": 40}, "multiple of `group_size`"),
        ("kv_quant@4bit", {"axis": "head"}, "'token' or 'channel'"),
        ("adakv@8+e2e", {}, "'adakv@8\\+e2e' has no end-to-end form"),
        ("kv_quant@4bit+e2e", {}, "no end-to-end form"),
        ("no_think+e2e", {}, "writes no trace"),
        ("snapkv@8", {"class": "a:B"}, "another name"),
        ("mine@8", {"class": "a.B"}, "should look like"),
        ("mine@8", {"class": "no.such_module:B"}, "Cannot find the module"),
    ],
)
def test_a_mistake_is_named(name, options, message):
    with pytest.raises(InputError, match=message):
        parse_method(name, options)


@pytest.mark.parametrize("name", ["no_think", "rkv@8+e2e"])
def test_rag_has_no_trace(name):
    check_protocol(parse_method(name), "replay")
    with pytest.raises(InputError, match="rag protocol writes none"):
        check_protocol(parse_method(name), "rag")


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    return lambda name, kind, **more: parse_method(name, {"class": f"mine:{kind}"} | more, tmp_path)


def test_a_users_method_runs_where_its_file_is_absent(tiny, own, tmp_path):
    travelling = pickle.dumps([own("small@9", "Small"), own("signs@2bit", "Signs")])
    live = own("small@9+e2e", "Small")
    (tmp_path / "mine.py").unlink()
    engine, _ = tiny()
    methods = pickle.loads(travelling) + specs("knorm@9", "full_kv")
    small, signs, knorm, full = engine.replay(PROMPT, TRACE, methods, GREEDY)
    assert small == knorm
    assert signs.text != full.text
    assert signs.cache_bytes < full.cache_bytes
    assert len(set(engine.end_to_end(PROMPT, [live, *specs("knorm@9+e2e")], GREEDY))) == 1


def test_a_changed_source_changes_the_settings_but_line_ends_do_not(own, tmp_path):
    before = own("small@9", "Small").settings
    (tmp_path / "mine.py").write_text(OWN, encoding="utf-8-sig", newline="\r\n")
    assert own("small@9", "Small").settings == before
    (tmp_path / "mine.py").write_text(OWN.replace("= 2", "= 1"))
    assert own("small@9", "Small").settings != before
    assert build_method(own("small@9", "Small")).power == 1


def test_faults_in_a_users_method_are_named(tiny, own, tmp_path):
    for spec, message in [
        (own("small@9", "Smal"), "Did you mean 'Small'"),
        (own("small@9", "Small", powr=1), "Did you mean 'power'"),
        (own("small@2bit", "Small"), "an Eviction is named like"),
        (own("other@9", "Unrelated"), "should derive from"),
        (own("odd@9", "Misshapen"), r"'odd@9' failed.*\[2 heads, 85 tokens\]"),
    ]:
        with pytest.raises(InputError, match=message):
            tiny()[0].replay(PROMPT, TRACE, [spec], GREEDY)
    (tmp_path / "mine.py").write_text("class (")
    with pytest.raises(InputError, match=r"SyntaxError.*line 1"):
        build_method(own("small@9", "Small"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "scores", [[[1, 0], [2, 3]], {"1-1": [2, 4], "0-0": 1, "1-0": [2], "0-1": 0}]
)
def test_head_scores_are_read_in_either_form(tmp_path, scores, encoding):
    (tmp_path / "heads.json").write_text(json.dumps(scores), encoding=encoding)
    assert read_head_scores(tmp_path / "heads.json") == [[1, 0], [2, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[1, 2], [3]]", "layer 1, head 1: the score is missing"),
        ("[[1, 2], []]", "layer 1, head 0: the score is missing"),
        ("[[1, -2]]", "layer 0, head 1: '-2' is not a number of 0 or more"),
        ("[[1, NaN]]", "is not a number"),
        ("[[1, 1], [1, 1]]", "would make headkv snapkv"),
        ('{"a": 1}', "'a' is not a layer and a head"),
        ('{"0-0": 1, "0-1": 2, "0-0": 3}', "'0-0' is given twice"),
        ("[]", "holds no head scores"),
        ("1,2\n3,4", "line 1: not JSON"),
    ],
)
def test_bad_head_scores_are_refused(tmp_path, text, message):
    (tmp_path / "heads.json").write_text(text)
    with pytest.raises(InputError, match=f"heads.json.*{message}"):
        read_head_scores(tmp_path / "heads.json")
