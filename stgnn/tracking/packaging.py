"""A model as MLflow keeps it: the model folder, with the files of a pyfunc beside its own."""

import re
from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from shutil import copytree, ignore_patterns
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import mlflow.pyfunc
from mlflow.models import Model

from stgnn.folders import LOCK
from stgnn.forecasting.fitted import FittedModel
from stgnn.forecasting.folder import save
from stgnn.tracking import serving

PACKAGE = Path(__file__).parents[1]


def write_model(model: FittedModel, folder: Path) -> None:
    """Fill an empty folder: the model, `MLmodel`, the requirements and a wheel of stgnn."""
    version = metadata.version("stgnn")
    wheel = f"wheels/stgnn-{version}-py3-none-any.whl"
    mlflow.pyfunc.save_model(
        folder,
        loader_module=serving.__name__,
        # As `signature`, it would bring a warning that there is no example of weeks of readings.
        mlflow_model=Model(signature=serving.signature(model)),
        pip_requirements=[*_pinned_dependencies(), wheel],
        metadata={
            "history_steps": model.history,
            "horizon_steps": model.task.horizon,
            "step": model.task.step,
            "timezone": model.task.timezone,
            "trained_until": model.trained_until,
        },
    )
    _write_wheel(folder / wheel, version)
    # Each of the two writers refuses a folder that holds the other's files.
    with TemporaryDirectory() as own:
        save(model, Path(own))
        copytree(own, folder, dirs_exist_ok=True, ignore=ignore_patterns(LOCK))


def _pinned_dependencies() -> list[str]:
    wanted = (line for line in metadata.requires("stgnn") or [] if "extra ==" not in line)
    names = (re.split(r"[^\w.-]", line)[0] for line in wanted)
    # An index has no local versions, such as torch's "+cpu".
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names]


def _write_wheel(path: Path, version: str) -> None:
    """The code that trained the model. By name, an index would give other code, or none."""
    info = f"stgnn-{version}.dist-info"
    sources = sorted(PACKAGE.rglob("*.py"))
    files = {it.relative_to(PACKAGE.parent).as_posix(): it.read_bytes() for it in sources}
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: stgnn\nVersion: {version}\n".encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [f"{name},sha256={_digest(it)},{len(it)}\n" for name, it in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    path.parent.mkdir()
    with ZipFile(path, "w", ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(sha256(content).digest()).rstrip(b"=").decode()
