import re

import pytest
from click.testing import CliRunner
from references import PLANTED_RS

from factorgraph.cli import main


def test_the_demo_recovers_the_signal():
    run, row = CliRunner().invoke(main, ["demo"]), PLANTED_RS[2]
    assert run.exit_code == 0
    assert float(re.search(r"overlap +(\S+)", run.stdout)[1]) == pytest.approx(row.overlap, abs=0.02)
    assert float(re.search(r"free entropy +(\S+)", run.stdout)[1]) == pytest.approx(
        row.free_entropy, abs=0.02
    )


def test_a_mistake_gets_a_message_and_no_traceback():
    run = CliRunner().invoke(main, ["demo", "--spins", "7"])
    assert run.exit_code == 1
    assert "multiple of 2" in run.stderr
    assert isinstance(run.exception, SystemExit)
