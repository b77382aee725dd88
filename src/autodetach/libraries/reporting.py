"""Packages and methods that only read or show a value, and give no graph."""

from __future__ import annotations

from autodetach.domain.values import Call, Value
from autodetach.interpret.machine import Machine
from autodetach.interpret.unknown import report
from autodetach.libraries import LIBRARIES

_PACKAGES = """
    math os sys time datetime re json yaml argparse logging warnings pathlib shutil glob string
    matplotlib seaborn pandas scipy sklearn cv2 PIL imageio skimage wandb tensorboardX tensorboard
    mlflow visdom loguru rich pprint csv gc random typing gym gymnasium prettytable termcolor h5py
    subprocess uuid neptune comet_ml
"""
_METHODS = """
    add_scalar add_scalars add_image add_images add_histogram add_text add_embedding add_figure
    scalar_summary log_dict log_metric log_metrics log_scalar info debug warning error print write
    set_description set_description_str set_postfix set_postfix_str format plot imshow save_image
"""

LIBRARIES.reporters.update(_METHODS.split())
LIBRARIES.usual_names["plt"] = "matplotlib.pyplot"
LIBRARIES.usual_names.update(
    {name: name for name in ("math", "time", "os", "random", "copy", "wandb", "pickle")}
)


@LIBRARIES.packages(*_PACKAGES.split())
def _reads(m: Machine, dotted: str, call: Call) -> Value:
    return report(m, call)


@LIBRARIES.packages("statistics")
def _statistics(m: Machine, dotted: str, call: Call) -> Value:
    """A median is one of the items."""
    m.needs_tensors(call.first, dotted, call.node)
    return report(m, call)


def _reporter(m: Machine, dotted: str, call: Call) -> Value | None:
    return report(m, call) if dotted.rpartition(".")[2] in LIBRARIES.reporters else None


LIBRARIES.elsewhere.append(_reporter)
