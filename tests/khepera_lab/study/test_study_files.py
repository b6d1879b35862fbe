import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khepera.documents import DocumentError
from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.study import Study
from khepera_lab.study.starter import schema, starter

LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(8)
)


def test_an_empty_file_and_the_starter_file_are_the_built_in_study(write):
    for text in "", "# nothing yet\n", starter():
        assert Study.load(write(text)).model_dump() == Study().model_dump()


@pytest.mark.parametrize("task", [None, "avoid", "t-maze"])
def test_the_values_that_the_starter_file_leaves_commented_are_the_tasks_own(write, task):
    uncommented = re.sub(r"(?m)^# (?= *\w+:)", "", starter(task))
    shown, usual = Study.load(write(uncommented)), Experiment(Study(task=task, learners=["random"])).study
    assert (shown.discount, shown.max_decisions) == (usual.discount, usual.max_decisions)
    assert shown.arena == usual.arena


def test_the_starter_file_of_a_task_with_no_handcrafted_policy_can_run(write, tmp_path):
    source = "from dataclasses import replace\nfrom macros import tasks\n"
    task = write(source + "task = replace(tasks.named('avoid'), handcrafted=None)", "mine.py")
    assert "default" in Experiment(Study.load(write(starter(str(task), tmp_path)))).learners


def test_the_starter_file_names_a_task_file_from_its_own_folder(khepera, write, tmp_path):
    write("from macros import BALL_AND_STICK as task", "mine.py")
    (tmp_path / "studies").mkdir()
    khepera("init", "studies/first.yaml", "--task", "mine.py")
    assert "\ntask: ../mine.py " in (tmp_path / "studies" / "first.yaml").read_text()
    with pytest.raises(SystemExit, match="t-maze"):
        khepera("init", "--task", "tmaze")


@pytest.mark.parametrize("text", ["seed: 2", "arena: {balls: 1}", "arena: {stick: {diameter_mm: 20}}"])
def test_the_stick_stays_where_the_task_has_it_unless_the_study_moves_it(write, text):
    study = Study.load(write(text), learners=["random"])
    arena = study.make_arena()
    assert (arena.stick.x_mm, arena.stick.y_mm) == (150, 150)
    assert arena == Experiment(study).setup("random").arena


def test_an_empty_file_is_remarked_on(write, caplog):
    Study.load(write("# nothing yet"))
    assert "study.yaml sets nothing, so this is the built-in study" in caplog.text


def test_a_choice_may_be_in_capitals(write):
    study = Study.load(write("cost: SECONDS\nrobot: {model: Khepera1}"))
    assert (study.cost, study.robot.model) == ("seconds", "khepera1")


def test_numbers_are_read_as_people_write_them_and_words_stay_words(write):
    study = Study.load(write("margin: 1e-3\ntrials: 1e3\nlearners: [{name: adp, label: no, x: 010}]"))
    assert (study.margin, study.trials) == (0.001, 1000)
    assert (study.learners[0].label, study.learners[0].settings) == ("no", {"x": "010"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_reads_as_a_clean_one(write, encoding):
    study = Study.load(write("seed: 7\r\nrobot:\r\n  vary: TRUE  # é\r\n".encode(encoding)))
    assert (study.seed, study.robot.vary) == (7, True)


def test_a_file_pasted_from_a_web_page_reads_as_a_clean_one(write):
    assert Study.load(write("robot:\n\xa0\xa0baud:\xa09600")).robot.baud == 9600


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\ntrails: 5", "line 2: trails: unknown key; did you mean 'trials'?"),
        ("Runs: 5", "did you mean 'runs'?"),
        ("arena:\n  ball: 2", "line 2: arena.ball: unknown key; did you mean 'balls'?"),
        ("arena: {stick: {x: 2, ymm: 3}}", "arena.stick.x: unknown key"),
        (
            "arena: {lights: [{x_mm: 1, y_mm: 1, powr: 2}]}",
            "lights[1].powr: unknown key; did you mean 'power'",
        ),
        ("runs: 2\nseed: 1\nruns: 3", "line 3: runs: this key is repeated"),
        ("seed: 010", 'seed: should be a whole number, not "010"'),
        ("runs: true", "runs: should be a whole number, not true"),
        ("runs: 2.5", "runs: should be a whole number"),
        ("robot: {vary: no}", "robot.vary: should be true or false"),
        ("discount: 0,99", 'discount: should be a number, not "0,99"'),
        ("discount: 1.5", "discount: should be less than 1"),
        ("discount: .nan", "discount: should be a number"),
        ("robot: {baud: 3840}", "robot.baud: should be one of 9600"),
        ("arena: {balls: 1000000}", "arena: balls is 1e+06, but must be from 0 to 32"),
        ("runs: 1e12", "runs: should be less than or equal to 100000"),
        ("runs: 100000\ntrials: 100000", "learners × runs × trials is 70,000,000,000"),
        (f"learners: [{{name: adp, a: {[*range(40)]}, b: {[*range(40)]}}}]", "sweeps expanded, is 1,600"),
        ("learners: []", "learners: should have at least 1 item, not []"),
        ("learners: [adp, {name: sarsa, epsilon: []}]", "learners[2]: a swept setting needs at least one"),
        ("learners: [frozen]", "`name: frozen` and `policy: FILE` go together"),
        ("learners: [{name: adp, label: =1+1}]", "label: should be one line that starts with a letter"),
        ("arena: {lights: [{x_mm: 1}]}", "lights[1].y_mm: this is missing"),
        ("format: 2", "format: should be 1"),
        ("seed: !!python/object/apply:os.getpid []", "seed: tags such as"),
        ("seed: 1\n\truns: 2", "line 2: not valid YAML"),
        ("- adp", "should hold lines of the form"),
        (b"seed: 1 # \xe9\n", "not UTF-8 text"),
        pytest.param("seed: " + "[" * 100_000, "nested more than 10 levels", id="deep"),
        pytest.param("seed: &a [*a]", "or 10 levels", id="endless"),
        pytest.param(LAUGHS, "more than 20,000 values", id="aliases"),
        pytest.param("#" * 1_000_001, "larger than the limit", id="large"),
    ],
)
def test_a_refusal_names_the_file_the_key_and_the_cause(write, text, message):
    with pytest.raises(DocumentError, match=rf"study\.yaml.*{re.escape(message)}"):
        Study.load(write(text))


SECOND_IS_WRONG = "learners:\n- adp\n- name: sarsa\n  initial: 1\n  epsilon: [0.1, 2]"


@pytest.mark.parametrize(
    ("text", "chosen", "message"),
    [
        (SECOND_IS_WRONG, None, "line 5: learners: sarsa epsilon=2: epsilon must be"),
        (SECOND_IS_WRONG, ["sarsa"], "line 5: learners: sarsa epsilon=2: epsilon must be"),
        ("learners:\n- name: sarsa\n  epsilom: 1", None, "line 3: learners: sarsa has no setting"),
        ("learners:\n- random\n- sarza", None, "line 3: learners: there is no 'sarza'"),
        ("learners:\n- random\n- random", None, "line 3: learners: two are called"),
        ("thresholds:\n  stuck_s: 1\n  stuk_s: 1", None, "line 3: thresholds: ball and stick has no"),
        ("thresholds:\n  stuck_s: 1\n  pressing_mm: 0", None, "line 3: thresholds: pressing_mm is 0"),
        ("seed: 1\nreset: operator", None, "line 2: reset: operator needs --port"),
    ],
)
def test_what_only_the_task_or_a_learner_can_refuse_has_its_line_too(write, text, chosen, message):
    with pytest.raises(StudyError, match=re.escape(f"study.yaml, {message}")):
        Experiment(Study.load(write(text), learners=chosen))


def test_a_python_file_in_place_of_a_study_is_told_how_to_be_named_in_one(write):
    with pytest.raises(DocumentError, match="a study file is wanted") as refusal:
        Study.load(write("def f(): pass", "mine.py"))
    study = Study.load(write("\n".join(re.findall("`(.*?)`", str(refusal.value)))))
    assert study.task == study.learners[0].file == str(write("", "mine.py"))


_WORDS = st.sampled_from([*Study.model_fields, "name", "baud", "stick", "walls", "adp", "x"])
_VALUES = st.recursive(
    _WORDS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=5,
)


def test_any_file_gives_a_study_or_a_message(write):
    @given(st.dictionaries(_WORDS, _VALUES, max_size=2))
    def check(values):
        try:
            study = Study.load(write(json.dumps(values)))
        except DocumentError as error:
            assert "study.yaml" in str(error)
        else:
            assert Study.model_validate_json(study.model_dump_json()) == study

    check()


def test_options_override_the_file_and_a_named_learner_keeps_its_settings(write):
    path = write("runs: 5\nrobot: {model: khepera1}\nlearners: [adp, {name: sarsa, epsilon: 0.3}]")
    study = Study.load(path, runs=2, seed=None, baud=9600, learners=["sarsa", "random"])
    assert (study.runs, study.seed, study.robot.model, study.robot.baud) == (2, 1, "khepera1", 9600)
    assert [(each.name, each.settings) for each in study.learners] == [
        ("sarsa", {"epsilon": 0.3}),
        ("random", {}),
    ]


def test_a_bad_option_is_not_blamed_on_the_file(write):
    with pytest.raises(DocumentError, match=r"^runs: should be greater"):
        Study.load(write("runs: 5"), runs=0)
    with pytest.raises(StudyError, match=r"^learners: there is no 'sarza'"):
        Experiment(Study.load(write("learners: [adp]"), learners=["sarza"]))


def test_paths_start_from_the_study_file(write, tmp_path):
    study = Study.load(write("task: t.py\nlearners: ['l.py:Mine', {name: frozen, policy: p.yaml}]"))
    paths = study.task, study.learners[0].file, study.learners[1].policy
    assert paths == tuple(str(tmp_path / name) for name in ("t.py", "l.py", "p.yaml"))


def test_the_published_schema_is_current(pytestconfig):
    published = json.loads((pytestconfig.rootpath / "docs" / "study.schema.json").read_text())
    assert published["properties"].keys() == json.loads(schema())["properties"].keys()
    for name, definition in json.loads(schema())["$defs"].items():
        assert published["$defs"][name]["properties"].keys() == definition["properties"].keys()


def test_init_never_overwrites(khepera, tmp_path):
    khepera("init")
    (tmp_path / "study.yaml").write_text("seed: 5")
    with pytest.raises(SystemExit, match="exists"):
        khepera("init")
    assert Study.load(tmp_path / "study.yaml").seed == 5
