"""What all the commands share."""

from importlib.metadata import version


def test_the_version_and_the_short_help_option(command):
    assert command("--version") == (0, f"khepera-lab {version('khepera-lab')}\n")
    assert command("run", "-h") == command("run", "--help")


def test_a_missing_file_is_named_in_plain_words(command):
    assert command("run", "absent.yaml") == (1, "khepera: absent.yaml: No such file or directory")


def test_a_task_file_that_exits_does_not_pass_its_vetting(command, tmp_path):
    (tmp_path / "script.py").write_text("import sys\nsys.exit(0)\n")
    status, said = command("vet", "script.py")
    assert status == 1 and "script.py, line 2: it exits" in said


def test_a_prior_from_records_takes_no_seed(command):
    status, said = command("prior", "new.policy", "--records", "study", "--seed", 2)
    assert status == 1 and "--seed" in said
