import re
import subprocess
import sys
from pathlib import Path

from stgnn.models import MODELS

DOCS = Path(__file__).parents[1] / "docs"


def test_the_plug_in_examples_run():
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL)
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "seasonal-naive" in done.stdout
    assert "1 Courthouse Lane" in done.stdout


def test_every_model_and_setting_is_documented():
    text = (DOCS / "models.md").read_text()
    names = {
        name for model in MODELS for name in (model, *MODELS[model].settings_class.model_fields)
    }
    assert [name for name in sorted(names) if f"`{name}`" not in text] == []
